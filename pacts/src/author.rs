//! An author's way to the forge, git, the guard and their own settings.
#![warn(missing_docs)]

mod forge;
mod git;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::{
    forge::{Forge, ForgeCall},
    git::{Git, GitCall},
};
use crate::{
    cast::Cast,
    failure::{Failure, Result},
    guard::Finding,
    pool::Checkout,
};

impl Cast {
    /// The project's forge: GitHub, GitLab, Gitea or local branches, found as a heal finds it.
    pub fn forge(&self) -> Forge<'_> {
        Forge(self)
    }

    /// The project's repository. No call on it changes the user's files or runs a hook.
    pub fn git(&self) -> Git<'_> {
        Git(self)
    }

    /// What the guard objects to in the changes that `checkout` holds over its `head`.
    ///
    /// To undo an agent's changes as well, make its call [`guarded`](crate::coding::Coding::guarded).
    pub async fn guard(&self, checkout: &Checkout) -> Result<Vec<Finding>> {
        Ok(crate::json::from_value(&self.port().guard(checkout).await?)?)
    }

    /// Reads `[settings.NAME]` from the config. With no such table, `T` is read from an empty one.
    pub fn settings<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let all = &self.project().settings;
        let empty = Value::Object(Map::new());
        // Without quotes, TOML reads `[settings.a.b]` as a table in a table.
        let nested = || name.split('.').try_fold(all, |table, part| table.get(part));
        T::deserialize(all.get(name).or_else(nested).unwrap_or(&empty)).map_err(|error| {
            Failure::setup(format!("[settings.{name}] in the config does not fit: {error}"))
                .hint("correct it in .vekna.toml, or in your own config")
        })
    }

    /// Keeps other casts out of the user's checkout until this one ends. Pauses if one is in it.
    pub fn hold_checkout(&self) -> Result<()> {
        self.port().hold_checkout()
    }
}
