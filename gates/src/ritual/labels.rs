//! The label rituals: each creates its labels, or gives them their colours and descriptions.

use pacts::{
    cast::Cast,
    event::{Row, Table, Tone},
    forge::{ForgeKind, Label, WriteResult},
    identify::issue_labels,
    project::Project,
    ritual::Ritual,
    step::{Done, Outcome, Step, done},
    text::count,
};
use serde::{Deserialize, Serialize};

#[derive(clap::Args)]
struct Flags {
    /// Where the labels go [default: wherever the remote is]
    #[arg(long)]
    forge: Option<ForgeKind>,
}

/// Create or restyle all the labels that the rituals use
#[derive(clap::Args)]
pub struct Labels {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for Labels {
    const NAME: &'static str = "labels";
    type First = PutLabels;

    fn first(self) -> PutLabels {
        PutLabels { sets: vec![Set::Pulls, Set::Issues], forge: self.flags.forge }
    }
}

/// Create or restyle the labels for pull requests
#[derive(clap::Args)]
pub struct HealLabels {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for HealLabels {
    const NAME: &'static str = "labels.heal";
    type First = PutLabels;

    fn first(self) -> PutLabels {
        PutLabels { sets: vec![Set::Pulls], forge: self.flags.forge }
    }
}

/// Create or restyle the labels for issues
#[derive(clap::Args)]
pub struct IdentifyLabels {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for IdentifyLabels {
    const NAME: &'static str = "labels.identify";
    type First = PutLabels;

    fn first(self) -> PutLabels {
        PutLabels { sets: vec![Set::Issues], forge: self.flags.forge }
    }
}

#[derive(Serialize, Deserialize)]
enum Set {
    Pulls,
    Issues,
}

#[derive(Serialize, Deserialize)]
pub struct PutLabels {
    sets: Vec<Set>,
    forge: Option<ForgeKind>,
}

#[derive(Serialize)]
pub struct Labelled {
    names: Vec<String>,
}

fn pull_labels(Project { heal, talk, .. }: &Project) -> Vec<Label> {
    let wait = Label::new(&heal.wait_label, "d93f0b", "Heals leave this alone");
    vec![talk.reviewed(), wait, talk.guided(), talk.answered()]
}

impl Step for PutLabels {
    type Exits = (Done<Labelled>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let forge = cast.services().forge(self.forge).await?;
        let labels = self.sets.iter().flat_map(|set| match set {
            Set::Pulls => pull_labels(cast.project()),
            Set::Issues => issue_labels(),
        });
        let (mut names, mut rows) = (Vec::new(), Vec::new());
        for label in labels.collect::<Vec<_>>() {
            // The config may give two labels one name, which would then be restyled on every cast.
            if Label::is_among(&label.name, &names) {
                continue;
            }
            let put = cast.medium("label", &label.name, &label, forge.put_label(&label)).await;
            let (tone, word) = match put.map_err(|it| it.during(format!("label {}", label.name)))? {
                WriteResult::Needless => (Tone::Quiet, "unchanged"),
                _ => (Tone::Good, "written"),
            };
            let cells = vec![word.to_owned(), label.name.clone(), label.description];
            rows.push(Row { tone, cells, notes: Vec::new() });
            names.push(label.name);
        }
        let heading = format!("{} on {}", count(names.len(), "label"), forge.name());
        cast.report(Table { heading, rows, footing: Vec::new() });
        done(Labelled { names })
    }
}
