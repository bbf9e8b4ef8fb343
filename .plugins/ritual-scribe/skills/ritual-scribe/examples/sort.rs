use rituals::prelude::*;

/// Have the agent suggest a label for an issue, and ask before adding it
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Sort {
    /// The issue's number
    #[arg(long)]
    issue: u64,
}

impl Ritual for Sort {
    const NAME: &'static str = "sort";
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    labels: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Suggestion {
    /// One of the labels on offer.
    label: String,
}

impl Step for Sort {
    type Exits = (Done<Option<String>>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Settings { labels } = cast.settings("sort")?;
        let issue = cast.forge().ticket(&self.issue.to_string()).await?;
        let ask = cast.coding(format!("Which label fits this issue: {}?", labels.join(", ")));
        let Suggestion { label } = ask.evidence(&issue).read_only().output().await?.value;
        // A stranger's text has shaped the answer, so code checks it.
        if !labels.contains(&label) {
            return gave_up(None::<String>);
        }
        if !cast.decide(format!("Label it {label}?")).default(false).await? {
            return done(None::<String>);
        }
        cast.forge().add_label(Subject::Issue(IssueNumber(self.issue)), &label).await?;
        done(Some(label))
    }
}

#[cfg(test)]
mod tests {
    use rituals::trial::Trial;

    use super::*;

    #[test]
    fn nothing_is_labelled_without_a_yes() {
        let trial = Trial::new().config("settings.sort.labels = ['bug', 'idea']");
        let issue = Ticket { title: "It crashes".into(), ..Ticket::default() };
        trial.forge("ticket(*7*)").returns(Some(issue));
        trial.agent("*bug, idea*It crashes*").outputs(json!({ "label": "bug" }));
        trial.operator("Label it bug?").answers("no");

        let run = trial.cast::<Sort>(&["--issue", "7"]);
        assert!(run.agent_calls[0].options.read_only);
        assert_eq!(run.done::<Option<String>>(), None);
    }
}
