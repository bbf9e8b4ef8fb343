//! The ritual behind `cast --prompt`: one agent call in the user's checkout.

use pacts::prelude::*;

/// Hand one task to the agent, in your checkout
///
/// Commits nothing. `rituals cast --prompt TEXT` is the same.
#[derive(clap::Args)]
pub struct Prompt {
    /// The task
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    text: String,
}

impl Ritual for Prompt {
    const NAME: &'static str = "prompt";
    type First = Ask;

    fn first(self) -> Ask {
        Ask(self.text)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Ask(String);

#[derive(Serialize)]
pub struct Answered {
    output: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    undone_for: Vec<Finding>,
    /// What the guard wants a person to look at in the agent's edits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    held: Vec<Finding>,
}

impl Step for Ask {
    type Exits = (Done<Answered>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        cast.hold_checkout()?;
        let reply = cast.coding(self.0).guarded().await?;
        let undone_for = reply.refused.map(|refusal| refusal.findings).unwrap_or_default();
        let answered = Answered { output: reply.text, undone_for, held: reply.held };
        if answered.undone_for.is_empty() && answered.held.is_empty() {
            return done(answered);
        }
        gave_up(answered)
    }
}
