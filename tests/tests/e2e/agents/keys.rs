//! Each agent heals a pull request, and its commands find neither a key nor a login.

use links::agent::{claude::Claude, codex::Codex};
use pacts::process::prepended;
use serde_json::json;
use tests::{
    binary::Run,
    forge::LocalForge,
    heal::HealFixture,
    model::{Model, Turn},
};

use super::{
    choose,
    fixture::{AgentFixture, RealAgent},
    install_agents, installed, model, scripted, turns,
};
use crate::terminal::on_a_terminal;

type Fixture = HealFixture<LocalForge<'static>>;

const EARLIER_PROMPT: &str = "The words of another cast.";

/// Prints the environments of its own ancestors, and the files in the agent's and our folders.
const LOOK: &str = r#"
pid=$$
while grep -qas RITUALS_MARKS /proc/$pid/environ; do
  tr '\0' '\n' < /proc/$pid/environ
  pid=$(awk '/^PPid/ { print $2 }' /proc/$pid/status)
done
home=$SHARED/../home
grep -rhas -e dummy -e 'another cast' ~ $CLAUDE_CONFIG_DIR $CODEX_HOME $home/.c{laude,odex}
while read -r file; do cat "$file"; done < "$SHARED/files"
echo looked"#;

/// Heals a pull request after another cast, and gives all that the agent's command has found.
fn found_in_a_heal(fixture: &Fixture) -> String {
    fixture.program("look", "true");
    fixture.rituals("cast --prompt").arg(EARLIER_PROMPT).run().exits(0);
    let files = "find ../home/.cache/rituals/agents ../home/.local/state/rituals/logins -type f";
    fixture.bash(&format!("{files} | xargs -r realpath > ../shared/files"));

    fixture.program("look", &format!("({LOOK}) > $SHARED/found 2> /dev/null"));
    fixture.red("red");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    let found = fixture.scratch.read("shared/found");
    assert!(found.contains("RITUALS_BASE=") && found.ends_with("looked\n"), "{found}");
    assert!(!found.contains(EARLIER_PROMPT));
    found
}

fn heals_through_the_proxy(agent: &str) {
    let mut fixture = HealFixture::local();
    let model = install_agents(&mut fixture, "look; repair");
    choose(&fixture, agent);
    let found = found_in_a_heal(&fixture);
    assert!(!found.contains(Model::KEY), "{found}");
    assert!(turns(&model).iter().all(|request| request.key.as_deref() == Some(Model::KEY)));
}

#[test]
fn claude_code_heals_through_the_proxy() {
    heals_through_the_proxy("claude");
}

#[test]
fn codex_heals_through_the_proxy() {
    heals_through_the_proxy("codex");
}

#[test]
fn an_acp_agent_heals_through_the_proxy() {
    heals_through_the_proxy("acp");
}

const TOKEN: &str = "dummy-subscription-token";

/// Gives `agent` no key, and a sign-in that writes `login` to `file`. All else is the real program.
fn subscribe(fixture: &mut Fixture, agent: &str, file: &str, login: &serde_json::Value) {
    fixture.env.retain(|(name, _)| !name.ends_with("_KEY"));
    let real = installed(&format!("RITUALS_E2E_{}", agent.to_uppercase()));
    let sign_in = format!(r#"[[ ${{@: -1}} != login ]] || exec cp "$SHARED/../login" {file}"#);
    fixture.scratch.write("login", &login.to_string());
    fixture.program("subscribed", &format!("{sign_in}\nexec {real} \"$@\""));
    let installation = real.split("node_modules").next().unwrap();
    fixture.set(&format!("sandbox.read = ['{installation}']"));
    fixture.set(&format!("agent.{agent} = 'subscribed'"));
    choose(fixture, agent);
}

fn subscribe_to_claude(fixture: &mut Fixture) {
    let login = json!({"claudeAiOauth": {
        "accessToken": TOKEN, "refreshToken": TOKEN, "scopes": ["user:inference"],
        "expiresAt": 4_000_000_000_000_u64,
    }});
    subscribe(fixture, "claude", "$CLAUDE_CONFIG_DIR/.credentials.json", &login);
}

fn heals_on_a_subscription(fixture: &Fixture, model: &Model) {
    fixture.rituals("login").run().exits(0);
    assert!(!found_in_a_heal(fixture).contains(TOKEN));
    assert!(fixture.scratch.read("shared/files").contains("/logins/"));
    assert!(turns(model).iter().all(|request| request.key.as_deref() == Some(TOKEN)));
}

#[test]
fn the_commands_of_claude_code_cannot_read_its_login() {
    let mut fixture = HealFixture::local();
    let model = install_agents(&mut fixture, "look; repair");
    subscribe_to_claude(&mut fixture);
    heals_on_a_subscription(&fixture, &model);
}

#[test]
fn the_commands_of_codex_cannot_read_its_login() {
    let mut fixture = HealFixture::local();
    let model = install_agents(&mut fixture, "look; repair");
    let config =
        model.codex_config().replace("env_key = 'STAND_IN_KEY'", "requires_openai_auth = true");
    let config = format!("chatgpt_base_url = '{}'\n{config}", model.url());
    fixture.scratch.write("home/.codex/config.toml", &config);
    // The id token is unsigned, and has no claims.
    let tokens = json!({
        "id_token": "e30.e30.e30", "access_token": TOKEN, "refresh_token": TOKEN, "account_id": "a",
    });
    let login =
        json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2090-01-01T00:00:00Z"});
    subscribe(&mut fixture, "codex", "$CODEX_HOME/auth.json", &login);
    heals_on_a_subscription(&fixture, &model);
}

#[test]
fn a_terminal_offers_the_sign_in_and_the_file_tools_cannot_read_the_login() {
    let mut fixture = HealFixture::local();
    install_agents(&mut fixture, "repair");
    let model = model(|request| match &request.tool_results()[..] {
        [] => Turn::bash("repair; ln -s $CLAUDE_SECURESTORAGE_CONFIG_DIR .git/link"),
        [_] => Turn::tool("Read", json!({"file_path": ".git/link/.credentials.json"})),
        [_, _] => Turn::tool(
            "Grep",
            json!({"pattern": "dummy", "path": ".git/link", "output_mode": "content"}),
        ),
        _ => Turn::text("Done."),
    });
    fixture.env.extend(model.env());
    subscribe_to_claude(&mut fixture);
    fixture.red("red");

    let mut cast = on_a_terminal(&fixture, &fixture.command("heal.mine --yes"));
    let typed = std::fs::File::open(fixture.scratch.write("typed", "y\n")).unwrap();
    let ran = cast.stdin(typed).run().exits(0);
    assert!(ran.stdout.contains("Sign in now"), "{}", ran.stdout);
    assert_eq!(fixture.file("red", "src/code"), "fix");
    let last = turns(&model).pop().unwrap();
    assert!(
        last.tool_results()[1].contains("denied") && !last.mentions(TOKEN),
        "{:?}",
        last.tool_results()
    );
}

/// The agent's program holds its login and runs `git`, so a branch must not be able to supply that.
async fn only_commands_find_the_projects_programs<A: RealAgent>() {
    let mut fixture =
        AgentFixture::<A>::on(scripted([Turn::bash("own-tool"), Turn::text("Done.")]));
    fixture.scratch.command("git", "work").arg("init").run().exits(0);
    let notes = fixture.scratch.path("work/notes");
    for name in ["git", "own-tool"] {
        let script = format!("echo {name} >> {}", notes.display());
        fixture.scratch.script(format!("work/bin/{name}"), &script);
    }
    let folder = fixture.scratch.path("work/bin").display().to_string();
    fixture.task.env.insert(prepended("PATH"), folder);
    fixture.reply().await;
    assert_eq!(fixture.scratch.read(notes), "own-tool\n");
}

#[tokio::test]
async fn claude_code_itself_runs_no_program_of_the_branch() {
    only_commands_find_the_projects_programs::<Claude>().await;
}

#[tokio::test]
async fn codex_itself_runs_no_program_of_the_branch() {
    only_commands_find_the_projects_programs::<Codex>().await;
}
