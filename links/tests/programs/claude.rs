//! The Claude Code adapter, on scripts that speak its protocol, and misbehave.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use links::{agent::claude::Claude, process::os::Os};
use pacts::{
    agent::{Agent, AgentEvent, AgentReply, AgentRun, AgentTask, ConversationId},
    budget::{Spend, Usd},
    failure::{Cause, Failure, FailureKind},
    project::SandboxSettings,
    text::shell_word,
};
use serde_json::{Value, json};
use tests::{
    agent::{Host, task},
    programs::is_alive,
    scratch::Scratch,
};

const BEGIN: &str = r#"read -r setup; read -r prompt; echo '{"type":"system","subtype":"init"}'"#;
const SHORT_LIMIT: Duration = Duration::from_secs(1);

fn print_json(message: &Value) -> String {
    format!("printf '%s\\n' {}", shell_word(&message.to_string()))
}

/// A successful result that cost a quarter, with these fields laid over it.
fn result(fields: &Value) -> String {
    let mut result = json!({
        "type": "result", "subtype": "success", "is_error": false, "result": "done",
        "session_id": "s1", "num_turns": 2, "total_cost_usd": 9.0,
        "model_usage_since_last_result": {"big": {"costUSD": 0.2}, "small": {"costUSD": 0.05}},
    });
    result.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    print_json(&result)
}

fn done() -> String {
    result(&json!({}))
}

fn turn(role: &str, block: &Value) -> String {
    print_json(&json!({"type": role, "message": {"content": [block]}}))
}

fn paid() -> Spend {
    Spend { agent_calls: 1, cost: Usd(0.25), ..Spend::default() }
}

struct FakeClaude {
    scratch: Scratch,
    env: BTreeMap<String, String>,
    host: Host,
    task: AgentTask,
}

impl FakeClaude {
    fn new(lines: &[&str]) -> Self {
        let scratch = Scratch::default();
        scratch.script("bin/claude", &lines.join("\n"));
        let env = scratch.env().into_iter().collect();
        let task = task(&scratch, "Go.");
        Self { scratch, env, host: Host::default(), task }
    }

    fn agent(&self, program: &str) -> Claude {
        let os = Os::new(self.env.clone(), SandboxSettings::default());
        Claude::new(Arc::new(os), program.into(), &self.env)
    }

    async fn run(&self) -> AgentRun {
        self.agent("claude").run(self.task.clone(), &self.host).await
    }

    async fn failure(&self) -> Failure {
        self.run().await.reply.unwrap_err()
    }
}

#[tokio::test]
async fn what_it_does_not_know_is_passed_over() {
    let fake = FakeClaude::new(&[
        BEGIN,
        r"printf 'a warning\n\n\377\n[1]\n'",
        &print_json(&json!({"type": "system", "subtype": "new"})),
        &print_json(&json!({"type": "user", "message": {"content": "a string"}})),
        &turn("assistant", &json!({"type": "thinking"})),
        &turn("assistant", &json!({"type": "text", "text": "\u{1b}[2Jhi", "citations": null})),
        &print_json(
            &json!({"type": "control_request", "request_id": "r", "request": {"subtype": "new"}}),
        ),
        r#"read -r answer; echo "$answer" >answer"#,
        &result(&json!({"errors": null, "api_error_status": "none"})),
    ]);
    let conversation = Some(ConversationId::new("s1"));
    let reply = AgentReply { text: "done".into(), conversation, turns: Some(2), ..<_>::default() };
    assert_eq!(fake.run().await, AgentRun { reply: Ok(reply), spend: paid() });
    assert_eq!(fake.host.events(), [AgentEvent::Text("hi".into())]);
    assert!(fake.scratch.read("work/answer").contains(r#""subtype":"error","request_id":"r""#));
}

#[tokio::test]
async fn a_program_that_prints_before_it_reads_gets_its_long_prompts() {
    let flood = "head -c 1000000 /dev/zero | tee /dev/stderr; echo; head -2 >input";
    let mut fake = FakeClaude::new(&[flood, &done()]);
    let prompt = "p".repeat(1 << 20);
    let system = "s".repeat(200_000);
    fake.task.prompt = prompt.clone();
    fake.task.options.system = Some(system.clone());
    assert_eq!(fake.run().await.reply.unwrap().text, "done");
    let input = fake.scratch.read("work/input");
    assert!(input.contains(&prompt) && input.contains(&system));
}

#[tokio::test]
async fn the_first_result_counts_and_a_lingering_program_is_ended() {
    let second = result(&json!({"result": "a background task ended"}));
    let fake = FakeClaude::new(&[BEGIN, "echo $$ >pid", &done(), &second, "sleep 600"]);
    assert_eq!(fake.run().await.reply.unwrap().text, "done");
    assert!(!is_alive(&fake.scratch.read("work/pid")));
}

#[tokio::test]
async fn an_error_is_a_failure_whatever_the_subtype_and_the_exit_say() {
    let fake =
        FakeClaude::new(&[BEGIN, &result(&json!({"is_error": true, "result": "API Error"}))]);
    let reply = Err(Failure::failed("Claude Code failed: API Error"));
    assert_eq!(fake.run().await, AgentRun { reply, spend: paid() });
}

#[tokio::test]
async fn silence_is_interrupted_and_still_paid_for() {
    let interrupted = result(&json!({"is_error": true, "subtype": "error_during_execution"}));
    let mut fake =
        FakeClaude::new(&[BEGIN, "read -r line; [[ $line = *interrupt* ]] &&", &interrupted]);
    fake.task.stall = SHORT_LIMIT;
    let reply = Err(Failure::failed("Claude Code was silent for 1s"));
    assert_eq!(fake.run().await, AgentRun { reply, spend: paid() });
}

#[tokio::test]
async fn a_program_that_ignores_the_interrupt_gets_term_and_its_cost_is_unknown() {
    let mut fake = FakeClaude::new(&["trap 'echo >termed; exit' TERM", BEGIN, "sleep 600 & wait"]);
    fake.task.stall = SHORT_LIMIT;
    let AgentRun { reply, spend } = fake.run().await;
    assert_eq!(reply, Err(Failure::failed("Claude Code was silent for 1s")));
    assert_eq!(spend, Spend { agent_calls: 1, unpriced: true, ..Spend::default() });
    assert_eq!(fake.scratch.read("work/termed"), "\n");
}

#[tokio::test]
async fn a_running_tool_is_not_silence_but_the_time_after_it_is() {
    let call = json!({"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}});
    let mut fake = FakeClaude::new(&[
        BEGIN,
        &turn("assistant", &call),
        "sleep 1.5",
        &turn("user", &json!({"type": "tool_result", "tool_use_id": "t", "content": []})),
        &turn("assistant", &json!({"type": "text", "text": "built"})),
        "read -r interrupt",
    ]);
    fake.task.stall = SHORT_LIMIT;
    assert_eq!(fake.failure().await.message, "Claude Code was silent for 1s");
    let tool = AgentEvent::Tool { name: "Bash".into(), detail: "make".into() };
    assert_eq!(fake.host.events(), [tool, AgentEvent::Text("built".into())]);
}

#[tokio::test]
async fn chatter_does_not_put_off_the_timeout() {
    let mut fake = FakeClaude::new(&[BEGIN, "until read -r -t 0.01 interrupt; do echo {}; done"]);
    fake.task.timeout = SHORT_LIMIT;
    assert_eq!(fake.failure().await.message, "Claude Code timed out after 1s");
}

fn asks_for_approval() -> FakeClaude {
    let input = json!({"tool_name": "Bash", "tool_input": {"command": "ls"}});
    let request = json!({"subtype": "hook_callback", "input": input});
    let request =
        print_json(&json!({"type": "control_request", "request_id": "r", "request": request}));
    FakeClaude::new(&[BEGIN, &request, "read -r answer", &done()])
}

#[tokio::test]
async fn the_operators_time_is_not_counted() {
    let mut fake = asks_for_approval();
    fake.task.timeout = 2 * SHORT_LIMIT;
    fake.task.stall = 2 * SHORT_LIMIT;
    fake.host.delay = 3 * SHORT_LIMIT;
    assert_eq!(fake.run().await.reply.unwrap().text, "done");
    assert_eq!(fake.host.requests(), [r#"Bash {"command":"ls"}"#]);
}

#[tokio::test]
async fn a_host_that_cannot_answer_ends_the_call() {
    let mut fake = asks_for_approval();
    fake.host.failure = Some(Failure::paused("full disk"));
    assert_eq!(
        fake.run().await,
        AgentRun { reply: Err(Failure::paused("full disk")), spend: paid() }
    );
}

#[tokio::test]
async fn a_usage_limit_pauses_and_says_until_when() {
    let limit = json!({"status": "rejected", "resetsAt": 1_800_000_000});
    let fake = FakeClaude::new(&[
        BEGIN,
        &print_json(&json!({"type": "rate_limit_event", "rate_limit_info": limit})),
        &result(&json!({"is_error": true, "api_error_status": 429, "result": "5-hour limit"})),
    ]);
    let paused = Failure::paused("Claude Code reached a usage limit: 5-hour limit")
        .with_cause(Cause::RateLimited);
    assert_eq!(fake.failure().await, paused.hint("continue after 2027-01-15T08:00:00Z"));
}

#[tokio::test]
async fn a_total_is_the_cost_only_of_a_first_call() {
    let mut fake =
        FakeClaude::new(&[BEGIN, &result(&json!({"model_usage_since_last_result": null}))]);
    assert_eq!(fake.run().await.spend, Spend { cost: Usd(9.0), ..paid() });
    fake.task.conversation = Some(ConversationId::new("s0"));
    assert_eq!(fake.run().await.spend, Spend { cost: Usd(0.0), unpriced: true, ..paid() });
}

#[tokio::test]
async fn only_a_subscription_is_an_estimate() {
    let accounts = [
        (json!({"subscriptionType": "Claude Max"}), true),
        (json!({"tokenSource": "claude.ai", "apiKeySource": "ANTHROPIC_API_KEY"}), false),
        (json!({"apiProvider": "bedrock"}), false),
    ];
    for (account, estimated) in accounts {
        let response = json!({"request_id": "initialize", "response": {"account": account}});
        let response = print_json(&json!({"type": "control_response", "response": response}));
        assert_eq!(
            FakeClaude::new(&[BEGIN, &response, &done()]).run().await.spend.estimated,
            estimated
        );
    }
}

#[tokio::test]
async fn an_exit_without_a_result_shows_what_it_said() {
    let old = FakeClaude::new(&["echo \"error: unknown option '--restricted'\" >&2; exit 1"]);
    let failure = old.failure().await;
    assert_eq!(failure.kind, FailureKind::Setup);
    assert!(failure.in_full().contains("unknown option '--restricted'\nupdate it"));

    let crashed = FakeClaude::new(&[BEGIN, "echo out of memory >&2; exit 3"]).failure().await;
    assert_eq!(crashed, Failure::failed("Claude Code gave no result (exit 3):\nout of memory"));
}

#[tokio::test]
async fn an_endless_line_is_cut_off() {
    let failure = FakeClaude::new(&[BEGIN, "cat /dev/zero"]).failure().await;
    assert_eq!(failure.message, "cannot read from Claude Code: it printed a line of over 64 MiB");
}

#[tokio::test]
async fn nothing_starts_without_money_or_with_a_misspelt_tool() {
    let mut fake = FakeClaude::new(&["echo >started"]);
    fake.task.options.approve = vec!["bash".into()];
    assert_eq!(fake.failure().await.message, "Claude Code has no tool `bash` to approve");
    fake.task.max_cost = Usd(0.0);
    assert_eq!(fake.failure().await.kind, FailureKind::Paused);
    assert_eq!(fake.scratch.read("work/started"), "");
}

#[tokio::test]
async fn cloud_credentials_pass_only_when_that_cloud_is_switched_on() {
    let show = r#"show() { echo ${ANTHROPIC_API_KEY:0:7} $AWS_SESSION_TOKEN $AZURE_KEY $GH_TOKEN; }
        { show; . "$CLAUDE_ENV_FILE"; show; } >seen"#;
    let mut fake = FakeClaude::new(&[BEGIN, show, &done()]);
    for name in ["ANTHROPIC_API_KEY", "AWS_SESSION_TOKEN", "AZURE_KEY", "GH_TOKEN"] {
        fake.env.insert(name.into(), name[..2].into());
    }
    let seen = async |fake: &FakeClaude| {
        fake.run().await.reply.unwrap();
        fake.scratch.read("work/seen")
    };
    assert_eq!(seen(&fake).await, "rituals\n\n");
    fake.env.insert("CLAUDE_CODE_USE_BEDROCK".into(), "1".into());
    assert_eq!(seen(&fake).await, "AN AW\n\n");
    let settings = json!({"env": {"CLAUDE_CODE_USE_BEDROCK": "0", "CLAUDE_CODE_USE_FOUNDRY": "1"}});
    fake.scratch.write("home/.claude/settings.json", &settings.to_string());
    assert_eq!(seen(&fake).await, "AN AZ\n\n");
}

#[tokio::test]
async fn the_check_runs_once_and_says_what_to_do() {
    let note = r#"echo "${@:2}" >>"$CLAUDE_SECURESTORAGE_CONFIG_DIR/calls""#;
    let fake = FakeClaude::new(&[note, r#"echo '{"loggedIn": false}'; exit 1"#]);
    let agent = fake.agent("claude");
    for _ in 0..2 {
        assert_eq!(agent.check().await.unwrap_err().cause, Some(Cause::AgentNotLoggedIn));
    }
    let mut logins = fake.scratch.path("home/.local/state/rituals/logins").read_dir().unwrap();
    let calls = logins.next().unwrap().unwrap().path().join("config/calls");
    assert_eq!(fake.scratch.read(calls), "auth status\n");

    let missing = fake.agent("absent").check().await.unwrap_err();
    assert_eq!(missing.kind, FailureKind::Setup);
    assert!(missing.in_full().contains("no program `absent`\ninstall it"));
}

/// Writes to `seen` all that Claude Code is given.
const SHOW_ALL: &str = r#"{ env; find "$CLAUDE_CONFIG_DIR" $CLAUDE_SECURESTORAGE_CONFIG_DIR -type f -exec cat {} +
    for flag; do [[ $flag != --settings=* ]] || cat "${flag#*=}"; done; } >seen"#;

#[tokio::test]
async fn the_users_login_is_neither_copied_nor_overwritten() {
    let renew = r#"echo '{"claudeAiOauth": {"expiresAt": 2}}' |
        tee "$CLAUDE_CONFIG_DIR/.credentials.json" >"$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json""#;
    let fake = FakeClaude::new(&[BEGIN, SHOW_ALL, renew, &done()]);
    let login = json!({"claudeAiOauth": {"expiresAt": 1, "refreshToken": "private"}}).to_string();
    let users = fake.scratch.write("home/.claude/.credentials.json", &login);
    fake.run().await.reply.unwrap();
    assert!(!fake.scratch.read("work/seen").contains("private"));
    assert_eq!(fake.scratch.read(users), login);
}

#[tokio::test]
async fn an_api_key_stays_outside_wherever_it_is_set() {
    let env = json!({"GH_TOKEN": "private", "ANTHROPIC_AUTH_TOKEN": "private", "WORD": "plain"});
    for (file, json) in [
        (".claude/settings.json", json!({"env": env})),
        (".claude/settings.json", json!({"apiKeyHelper": "echo private"})),
        (".claude.json", json!({"primaryApiKey": "private"})),
    ] {
        let mut fake = FakeClaude::new(&[BEGIN, SHOW_ALL, &done()]);
        fake.env.insert("ANTHROPIC_CUSTOM_HEADERS".into(), "x-gateway: private".into());
        fake.env.insert("ANTHROPIC_MODEL".into(), "plain".into());
        fake.scratch.write(format!("home/{file}"), &json.to_string());
        fake.run().await.reply.unwrap();
        let seen = fake.scratch.read("work/seen");
        assert!(seen.contains("ANTHROPIC_BASE_URL=http://127.0.0.1:"), "{seen}");
        assert!(
            seen.contains("ANTHROPIC_MODEL=plain")
                && !seen.replace("/private/", "").contains("private"),
            "{seen}"
        );
    }
}

#[tokio::test]
async fn a_call_has_the_conversation_that_it_continues_and_no_other() {
    let converse =
        r#"cd "$CLAUDE_CONFIG_DIR"; mkdir -p projects/a; echo words >projects/a/s1.jsonl"#;
    let mut fake = FakeClaude::new(&[BEGIN, SHOW_ALL, converse, &done()]);
    let conversation = fake.run().await.reply.unwrap().conversation;
    for continued in [None, conversation] {
        fake.task.conversation = continued.clone();
        fake.run().await.reply.unwrap();
        assert_eq!(fake.scratch.read("work/seen").contains("words"), continued.is_some());
    }
}
