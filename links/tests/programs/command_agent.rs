//! A shell command as the agent.

use links::agent::command::Command;
use pacts::{
    agent::{Agent, AgentRun, AgentTask, Effort},
    budget::Spend,
    failure::FailureKind,
    text::shell_word,
};
use serde_json::json;
use tests::{
    agent::{
        Host,
        contract::{AgentFactory, Behaviour, ContractFixture},
        task,
    },
    programs::os,
    scratch::Scratch,
};

struct Scripts;

impl AgentFactory for Scripts {
    fn agent(behaviour: Behaviour, fixture: &mut ContractFixture) -> Box<dyn Agent> {
        let command = match behaviour {
            Behaviour::Run(command) => command.to_owned(),
            Behaviour::Echo => "yes | head -c 1000000; cat".to_owned(),
            Behaviour::Answer(value) => {
                format!("echo {}", shell_word(&format!("Here:\r\n```json\r\n{value:#}\r\n```")))
            }
            Behaviour::Fail(why) => format!("echo {why} >&2; exit 1"),
        };
        Box::new(Command::new(fixture.os(), command, &fixture.env))
    }
}

tests::agent_contract!(Scripts);

async fn run(command: &str, adjust: impl FnOnce(&mut AgentTask)) -> AgentRun {
    let scratch = Scratch::default();
    let mut task = task(&scratch, "Go.");
    adjust(&mut task);
    Command::new(os(&scratch), command.into(), &Default::default())
        .run(task, &Host::default())
        .await
}

#[tokio::test]
async fn options_come_as_variables_and_the_schema_in_the_prompt() {
    let command = "echo $RITUALS_{MODEL,EFFORT,MAX_TURNS,MAX_COST,READ_ONLY}; cat";
    let ran = run(command, |task| {
        let options = &mut task.options;
        options.model = Some("small".into());
        options.effort = Some(Effort::Low);
        options.max_turns = Some(3);
        options.read_only = true;
        options.schema = Some(json!({"type": "string"}));
    });
    let text = ran.await.reply.unwrap().text;
    assert!(text.starts_with("small low 3 5 1\nGo.\n") && text.ends_with(r#"{"type":"string"}"#));
}

#[tokio::test]
async fn tool_approval_is_refused_before_anything_runs() {
    let ran = run("true", |task| task.options.approve = vec!["Bash".into()]).await;
    let failure = ran.reply.unwrap_err();
    assert_eq!((failure.kind, ran.spend), (FailureKind::Setup, Spend::default()));
    assert_eq!(failure.message, "the agent command `true` cannot ask before using Bash");
}

#[tokio::test]
async fn an_endless_reply_is_cut_off() {
    let failure = run("yes", |_| {}).await.reply.unwrap_err();
    assert_eq!(failure.message, "the agent command `yes` printed over 4 MiB");
}

#[tokio::test]
async fn a_command_that_cannot_run_is_a_fault_of_the_set_up() {
    let scratch = Scratch::default();
    let check = async |command: &str| {
        Command::new(os(&scratch), command.into(), &Default::default()).check().await
    };
    for broken in [" ", "absent --flag", "/no/such/agent", "echo 'open"] {
        assert_eq!(check(broken).await.unwrap_err().kind, FailureKind::Setup, "{broken}");
    }
    for valid in ["touch ran", "A=1 cat", "./agent", "if true; then cat; fi"] {
        assert_eq!(check(valid).await, Ok(()), "{valid}");
    }
    assert_eq!(run("./agent", |_| {}).await.reply.unwrap_err().kind, FailureKind::Setup);
}
