//! A branch's labels are git config, so that the user can set them. The rest are in the store.

use std::collections::BTreeSet;

use pacts::{
    failure::Result,
    forge::{Label, Subject, WriteResult},
};

use super::{Local, refs::Config};

impl Local {
    pub(super) async fn define_label(&self, label: &Label) -> Result<WriteResult> {
        let mut store = self.store.lock().await?;
        let labels = &mut store.records.labels;
        match labels.iter_mut().find(|old| Label::same_name(&old.name, &label.name)) {
            Some(old) if old.looks_like(label) => return Ok(WriteResult::Needless),
            Some(old) => *old = Label { name: old.name.clone(), ..label.clone() },
            None => labels.push(label.clone()),
        }
        store.save().map(|()| WriteResult::Made)
    }

    /// Puts `add` on `subject`, and takes the label called `remove` off other.
    pub(super) async fn relabel(
        &self,
        subject: Subject,
        add: &[Label],
        remove: Option<&str>,
    ) -> Result<WriteResult> {
        // Git refuses a second writer of its config, and does not wait.
        let mut store = self.store.lock().await?;
        let (key, has) = match subject {
            Subject::Issue(number) => (None, store.records.issue(number)?.labels.clone()),
            Subject::Pull(number) => {
                let key = format!("branch.{}.label", self.branch_of(number).await?);
                let has = Config::read(&self.git).await?.all(&key).to_vec();
                (Some(key), has)
            }
        };
        let (gone, mut kept): (Vec<_>, Vec<_>) =
            has.into_iter().partition(|has| remove.is_some_and(|name| Label::same_name(has, name)));
        let old = kept.len();
        for label in add {
            let defined = &mut store.records.labels;
            let known =
                defined.iter().find(|other| Label::same_name(&other.name, &label.name)).cloned();
            if known.is_none() {
                defined.push(label.clone());
            }
            if !Label::is_among(&label.name, &kept) {
                kept.push(known.as_ref().unwrap_or(label).name.clone());
            }
        }
        let change = if gone.is_empty() && kept.len() == old {
            WriteResult::Needless
        } else {
            WriteResult::Made
        };
        if let Some(key) = &key {
            for name in BTreeSet::from_iter(&gone) {
                self.git.run(&["config", "--fixed-value", "--unset-all", key, name], "").await?;
            }
            for name in &kept[old..] {
                self.git.run(&["config", "--add", key, name], "").await?;
            }
        }
        if let Subject::Issue(number) = subject {
            store.records.issue(number)?.labels = kept;
        }
        store.save().map(|()| change)
    }
}
