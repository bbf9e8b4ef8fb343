//! Child casts: plain data, run here or handed to a queue.
#![warn(missing_docs)]

use std::{path::PathBuf, sync::Arc};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    budget::{Budget, Spend},
    cast::{Cast, type_check},
    failure::{Failure, Result},
    journal::CastId,
    project::Project,
    queue::Route,
    rounds::Round,
    step::Finish,
};

/// An instruction to run a cast, with all that is needed to do so here or on another machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Order {
    pub id: CastId,
    pub parent: Option<CastId>,
    /// What a child is called in its parent's output.
    pub label: Option<String>,
    pub ritual: String,
    pub flags: Vec<String>,
    pub project: Arc<Project>,
    pub attended: bool,
    pub budget: Budget,
    #[serde(default)]
    pub route: Route,
    /// Present if `--every` repeats the cast that the user started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<Round>,
}

#[doc(hidden)]
impl Order {
    /// A cast that a user starts, unattended and on the project's budget.
    pub fn new(id: CastId, ritual: &str, flags: Vec<String>, project: Arc<Project>) -> Self {
        Self {
            id,
            parent: None,
            label: None,
            ritual: ritual.to_owned(),
            flags,
            attended: false,
            budget: project.budget,
            route: Route::Here,
            round: None,
            project,
        }
    }

    pub fn is_child(&self) -> bool {
        self.parent.is_some() || matches!(self.route, Route::Worker { .. })
    }
}

/// How one run of a cast ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Ending {
    pub result: Result<Finish>,
    /// Over all its runs, children included.
    pub spend: Spend,
    pub run: RunStatus,
}

/// Whether a run of a cast got as far as a record in the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub enum RunStatus {
    Recorded,
    /// The run did nothing, so there is nothing of it to resume.
    Refused,
}

#[doc(hidden)]
impl Ending {
    pub fn ran(result: Result<Finish>, spend: Spend) -> Self {
        Self { result, spend, run: RunStatus::Recorded }
    }

    pub fn refused(why: Failure) -> Self {
        Self { result: Err(why), spend: Spend::default(), run: RunStatus::Refused }
    }
}

/// The arguments of one child cast.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct ChildCall {
    pub ritual: String,
    pub flags: Vec<String>,
    pub label: Option<String>,
    pub title: Option<String>,
    pub subject: Option<String>,
    /// The project that it works on, if that is not its parent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    #[serde(skip)]
    pub shares_budget_by_label: bool,
}

/// A child cast that runs when awaited.
#[must_use = "a call does nothing until it is awaited"]
pub struct Child<'a> {
    pub(crate) cast: &'a Cast,
    pub(crate) call: ChildCall,
}

impl Child<'_> {
    /// Flags, as they would be typed.
    pub fn flags(mut self, flags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.call.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// A short name, which marks the child's lines and questions.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.call.label = Some(label.into());
        self
    }

    /// Stands after the ritual's name in the tree, in place of the label.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.call.title = Some(title.into());
        self
    }

    /// On workers, children with the same subject take turns, whoever has cast them.
    pub fn subject(mut self, subject: impl Into<String>) -> Self {
        self.call.subject = Some(subject.into());
        self
    }

    /// Casts it in another project, with that project's config and all that is left of the budget.
    #[doc(hidden)]
    pub fn in_project(mut self, folder: PathBuf) -> Self {
        self.call.folder = Some(folder);
        self
    }

    /// What earlier children with its label have cost counts against its `--max-cost-each`.
    #[doc(hidden)]
    pub fn sharing_budget_by_label(mut self) -> Self {
        self.call.shares_budget_by_label = true;
        self
    }

    /// Runs the child and reads its result, whether or not it gave up.
    pub async fn output<T: DeserializeOwned>(self) -> Result<T> {
        let finish = self.cast.port().child(self.call, Some(type_check::<T>)).await?;
        Ok(crate::json::from_value(&finish.value)?)
    }
}

impl<'a> IntoFuture for Child<'a> {
    type Output = Result<Finish>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.cast.port().child(self.call, None)
    }
}
