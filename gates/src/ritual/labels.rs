//! The label rituals: each creates its labels, or gives them their colours and descriptions.

use pacts::{
    cast::Cast,
    forge::ForgeKind,
    identify::{IdentifyNotice, LabelSet},
    ritual::Ritual,
    step::{Done, Outcome, Step, done},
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
        PutLabels { sets: vec![LabelSet::Pulls, LabelSet::Issues], forge: self.flags.forge }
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
        PutLabels { sets: vec![LabelSet::Pulls], forge: self.flags.forge }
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
        PutLabels { sets: vec![LabelSet::Issues], forge: self.flags.forge }
    }
}

#[derive(Serialize, Deserialize)]
pub struct PutLabels {
    sets: Vec<LabelSet>,
    forge: Option<ForgeKind>,
}

#[derive(Serialize)]
pub struct Labelled {
    names: Vec<String>,
}

impl Step for PutLabels {
    type Exits = (Done<Labelled>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let forge = cast.services().forge(self.forge).await?;
        let identifier = cast.services().identifier();
        let mut written = Vec::new();
        for label in identifier.labels(cast.project(), &self.sets) {
            match cast.medium("label", &label.name, &label, forge.put_label(&label)).await {
                Ok(result) => written.push((label, result)),
                Err(failure) => {
                    return Err(failure.during(identifier.words(IdentifyNotice::Label(&label))));
                }
            }
        }
        cast.report(identifier.label_table(&forge.name(), &written));
        done(Labelled { names: written.into_iter().map(|(label, _)| label.name).collect() })
    }
}
