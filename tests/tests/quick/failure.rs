//! How the binary shows a failure's underlying errors.

use tests::{binary::Run, scratch::Scratch};

#[test]
fn verbose_output_shows_a_failures_sources_without_secrets() {
    let scratch = Scratch::default();
    let secret = "dummy-token-0123456789";
    let git = format!(
        r#"[[ $* == *version* ]] && exec echo git version 2.39.0
           echo "fatal: not a git repository: {secret}" >&2; exit 128"#
    );
    scratch.script("bin/git", &git);
    let stderr = |flags: &[&str]| {
        let mut cast = scratch.rituals(&["cast", "heal.mine"]);
        cast.args(flags).env("GH_TOKEN", secret).run().exits(2).stderr
    };

    assert!(!stderr(&[]).contains("caused by:"));
    let verbose = stderr(&["-v"]);
    let source = verbose.lines().find(|line| line.starts_with("caused by:"));
    assert!(source.is_some_and(|line| line.ends_with("repository: [secret]")), "{verbose}");
}
