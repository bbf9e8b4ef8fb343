//! One agent call, which is what `cast --prompt` casts.

use pacts::{
    cast::Cast,
    ritual::Ritual,
    step::{Done, Outcome, Step, done},
};
use serde::{Deserialize, Serialize};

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
}

impl Step for Ask {
    type Exits = (Done<Answered>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        super::hold_checkout(cast)?;
        done(Answered { output: cast.coding(self.0).await?.text })
    }
}
