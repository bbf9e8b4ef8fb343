//! `rituals login`, with a script in Claude Code's place.

use tests::{binary::Run, scratch::Scratch};

const CLAUDE: &str = r#"
login=$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json
case "$*" in
  'auth login --sso') ls -A "$CLAUDE_CONFIG_DIR"; echo '{}' > "$login" ;;
  *'auth status') touch "${login%/*}/settings.json"
                  [ -e "$login" ] && echo '{"loggedIn": true}' || echo '{"loggedIn": false}' ;;
  *) exit 3 ;;
esac"#;

#[test]
fn the_agents_own_sign_in_fills_the_folder_of_casts_and_finds_no_planted_settings() {
    let scratch = Scratch::default();
    scratch.script("bin/claude", CLAUDE);
    scratch.write("home/.claude/.credentials.json", "the user's");
    let refusal = scratch.rituals(&["cast", "--prompt", "Hi."]).run().exits(2).stderr;
    assert!(refusal.contains("not logged in"), "{refusal}");
    assert!(scratch.rituals(&["login"]).run().exits(2).stderr.contains("exit 3"));

    let ran = scratch.rituals(&["login", "claude", "--", "--sso"]).run().exits(0);
    assert!(ran.stdout.contains("is logged in") && !ran.stdout.contains("settings.json"));
    assert_eq!(scratch.read("home/.claude/.credentials.json"), "the user's");
}
