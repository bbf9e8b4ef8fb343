//! The calls that the rituals in the user's own checkout have in common.

use pacts::{
    checkout_rituals::{CheckoutNotice, CheckoutRules, EditTask, Script, Setback},
    prelude::*,
};

#[derive(clap::Args)]
pub struct Bound {
    /// The most agent calls to make
    #[arg(long, value_name = "N", default_value_t = 3, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=100))]
    pub bound: u32,
}

pub fn rules(cast: &Cast) -> &dyn CheckoutRules {
    cast.services().checkout_rules()
}

pub fn say(cast: &Cast, notice: &CheckoutNotice) {
    cast.say(rules(cast).words(notice));
}

/// Asks the user to pick one of `options` by its name. Unattended, the last one is picked.
pub async fn choose<T: Copy>(
    cast: &Cast,
    question: &CheckoutNotice,
    options: [(&str, T); 3],
) -> Result<T> {
    let [.., (default_name, default)] = options;
    let names = options.map(|(name, _)| name);
    let answer =
        cast.decide(rules(cast).words(question)).options(names).default(default_name).await?;
    let chosen = options.into_iter().find(|(name, _)| *name == answer);
    Ok(chosen.map_or(default, |(_, option)| option))
}

/// Makes one agent call, whose edits the guard reads. The calls of a cast share a conversation.
pub async fn edit(cast: &Cast, task: EditTask<'_>, setback: Option<&Setback>) -> Result<Reply> {
    let request = rules(cast).edit_request(cast.project(), task, setback);
    let call = cast.coding(request.prompt).job(AgentJob::Fix).title(request.title);
    let reply = call.conversation("edit").guarded().await?;
    if !reply.edited && reply.refused.is_none() {
        say(cast, &CheckoutNotice::AgentChangedNothing);
    }
    Ok(reply)
}

/// Runs one of the project's commands. Fails if no edit could make it pass.
pub async fn run_check(cast: &Cast, command: &str) -> Result<ShellRun> {
    let run = cast.shell(command).await?;
    rules(cast).check_runnable(&run)?;
    Ok(run)
}

pub async fn run_script(cast: &Cast, script: Script<'_>) -> Result<ShellRun> {
    let script = rules(cast).script(script);
    let mut call = cast.shell(script.command).title(script.title);
    for (name, value) in script.env {
        call = call.env(name, value);
    }
    if let Some(input) = script.stdin {
        call = call.stdin(input);
    }
    call.await
}
