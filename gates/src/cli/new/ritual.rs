use rituals::prelude::*;

/// Find a word in the project, and offer the agent's advice on it
#[derive(clap::Args)]
pub struct Flags {
    /// The word to look for
    #[arg(long, default_value = "TODO")]
    word: String,
}

impl Ritual for Flags {
    const NAME: &'static str = "NAME";
    type First = Search;

    fn first(self) -> Search {
        Search { word: self.word }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Search {
    word: String,
}

impl Step for Search {
    type Exits = (Advise, Done<String>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        // Exit code 1 only means that nothing matches.
        let grep = r#"git grep --no-index --exclude-standard -InFe "$WORD" -- ':!.rituals'"#;
        let search = cast.shell(format!("{grep} || [ $? = 1 ]")).title("search");
        let found = search.env("WORD", &self.word).await?;
        if !found.passed() {
            return Err(Failure::failed(found.text()).during("cannot search"));
        }
        if found.text().is_empty() {
            return done(format!("found no {}", self.word));
        }
        next(Advise(found.text()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Advise(String);

impl Step for Advise {
    type Exits = (Done<String>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let question = cast.decide("Found some. Ask the agent which matters most?");
        if !question.default(false).await? {
            return done(self.0);
        }
        let found = Evidence::text("The lines that were found", self.0);
        let ask = cast.coding("Say which of these to deal with first, and why.");
        done(ask.evidence(found).read_only().await?.text)
    }
}

#[cfg(test)]
mod tests {
    use rituals::trial::Trial;

    use super::*;

    #[test]
    fn the_agent_is_shown_what_was_found() {
        let trial = Trial::new();
        trial.shell("git grep *").passes("cart.py:7: FIXME");
        trial.operator("Found some*").answers("yes");
        trial.agent("*cart.py:7*").replies("The cart.");

        let run = trial.cast::<Flags>(&["--word", "FIXME"]);
        assert_eq!(run.steps, ["Search", "Advise"]);
        assert_eq!(run.done::<String>(), "The cart.");
    }
}
