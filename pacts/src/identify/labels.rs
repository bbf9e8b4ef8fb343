//! An issue's type and size. Their labels have cabinet's names and colours.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::forge::Label;

/// An issue's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "each label says what it means")]
pub enum Kind {
    Feature,
    Edit,
    Chore,
    Bug,
}

impl Kind {
    /// Every type.
    pub const ALL: [Self; 4] = [Self::Feature, Self::Edit, Self::Chore, Self::Bug];

    /// The label that stands for it.
    pub fn label(self) -> Label {
        match self {
            Self::Feature => Label::new("feature", "a2eeef", "Lets users do something new"),
            Self::Edit => Label::new("edit", "bfd4f2", "Changes something that works as meant"),
            Self::Chore => Label::new("chore", "ededed", "Upkeep that users will not notice"),
            Self::Bug => Label::new("bug", "d73a4a", "Something does not work as meant"),
        }
    }

    /// The type that an issue with these labels has.
    pub fn among(labels: &[String]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| Label::is_among(&kind.label().name, labels))
    }
}

/// How much work an issue is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[allow(missing_docs, reason = "each label says what it means")]
pub enum Size {
    S,
    M,
    L,
    #[serde(rename = "epic")]
    Epic,
}

impl Size {
    /// Every size.
    pub const ALL: [Self; 4] = [Self::S, Self::M, Self::L, Self::Epic];

    /// The label that stands for it.
    pub fn label(self) -> Label {
        match self {
            Self::S => Label::new("S", "c2e0c6", "A few lines in one place"),
            Self::M => Label::new("M", "7fcf8f", "Several files in one area"),
            Self::L => Label::new("L", "2f9e44", "Several areas, and still one pull request"),
            Self::Epic => Label::new("epic", "5319e7", "Too much for one pull request"),
        }
    }

    /// The size that an issue with these labels has.
    pub fn among(labels: &[String]) -> Option<Self> {
        Self::ALL.into_iter().find(|size| Label::is_among(&size.label().name, labels))
    }
}

/// Every label that `identify` uses.
pub fn issue_labels() -> Vec<Label> {
    Kind::ALL.map(Kind::label).into_iter().chain(Size::ALL.map(Size::label)).collect()
}
