//! The user's content filters, run in the sandbox: an agent may have rewritten the script or the
//! module that one names. Git LFS runs nothing from the checkout, so it needs no sandbox.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use pacts::{failure::Result, process::Permissions};

use super::{
    Git,
    invoke::{Invocation, fields},
};

/// The config keys that decide how a file is stored. They are passed to git explicitly, since the
/// sandbox hides most of the user's config.
const CONVERSIONS: &str = r"^(filter\..+\.|core\.(autocrlf|eol|safecrlf|symlinks|filemode)$)";

pub(super) struct Filters {
    settings: Vec<String>,
    /// The names of the filters that both clean and smudge.
    two_way: Vec<String>,
    readable: Vec<PathBuf>,
    stores: [PathBuf; 2],
}

impl Filters {
    /// Fails if a filter cannot restore a file, since an undo would then lose that file.
    pub async fn of(git: &Git) -> Result<Option<Self>> {
        let Some(filters) = Self::untested(git).await? else { return Ok(None) };
        let mut names: Vec<_> = filters.two_way.iter().map(String::as_str).collect();
        names.retain(|name| *name != "lfs");
        if !names.is_empty() {
            filters.test_each(git, &names).await?;
        }
        Ok(Some(filters))
    }

    /// `None` if the user has no filter but Git LFS.
    pub async fn untested(git: &Git) -> Result<Option<Self>> {
        let listed = git.git(["config", "--null", "--get-regexp", CONVERSIONS]);
        let listed = listed.text_if_found().await?.unwrap_or_default();
        let pairs = listed.split_terminator('\0');
        let config: BTreeMap<_, _> =
            pairs.map(|pair| pair.split_once('\n').unwrap_or((pair, "true"))).collect();
        if config.keys().all(|key| key.starts_with("core.") || key.starts_with("filter.lfs.")) {
            return Ok(None);
        }
        let has = |name: &str, side: &str| {
            config.get(&*format!("filter.{name}.{side}")).is_some_and(|command| !command.is_empty())
        };
        let names =
            config.keys().filter_map(|key| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0));
        let mut two_way: Vec<_> = names
            .filter(|name| has(name, "process") || (has(name, "clean") && has(name, "smudge")))
            .collect();
        two_way.dedup();

        let mut settings: Vec<_> =
            config.iter().map(|(key, value)| format!("{key}={value}")).collect();
        // Otherwise git ignores a filter that fails, and writes the file as it is stored.
        settings.extend(two_way.iter().map(|name| format!("filter.{name}.required=true")));
        let mut readable = vec![git.root.clone(), git.git_dir.clone(), git.common_dir.clone()];
        readable.extend(borrowed_objects(git).await?);
        let attributes = git.git(["config", "--type=path", "--get", "core.attributesFile"]);
        if let Some(file) = attributes.text_if_found().await? {
            settings.push(format!("core.attributesFile={file}"));
            readable.push(git.root.join(file));
        }
        let stores = ["objects", "lfs"].map(|store| git.common_dir.join(store));
        let two_way = two_way.into_iter().map(str::to_owned).collect();
        Ok(Some(Self { settings, two_way, readable, stores }))
    }

    /// Whether the filter `name` has a command for `side`: `clean` or `smudge`.
    pub fn has(&self, name: &str, side: &str) -> bool {
        let is_set = |side: &str| {
            let key = format!("filter.{name}.{side}=");
            self.settings.iter().any(|setting| setting.starts_with(&key) && *setting != key)
        };
        is_set(side) || is_set("process")
    }

    /// Runs each named filter on one of the files that it applies to.
    async fn test_each(&self, git: &Git, names: &[&str]) -> Result<()> {
        let staged = git.git(["ls-files", "-z", "--format=%(objectmode) %(objectname) %(path)"]);
        let staged = staged.bytes().await?;
        let staged: Vec<_> = fields(&staged).collect();
        let files = staged.iter().filter(|entry| entry.starts_with("100"));
        let blobs: BTreeMap<_, _> = files
            .filter_map(|entry| entry.split_once(' ')?.1.split_once(' '))
            .map(|(blob, path)| (path, blob))
            .collect();
        let paths: String = blobs.keys().flat_map(|path| [path, "\0"]).collect();
        let attributes =
            git.git(["check-attr", "-z", "--stdin", "filter"]).stdin(paths).bytes().await?;
        let attributes: Vec<_> = fields(&attributes).collect();
        for name in names {
            let mut answers = attributes.as_chunks().0.iter().zip(blobs.values());
            if let Some(([path, ..], blob)) = answers.find(|([_, _, filter], _)| filter == name) {
                let smudge = git.git(["cat-file", "--filters", &format!("--path={path}"), blob]);
                self.confine(smudge, &[], &[]).bytes().await?;
            }
        }
        Ok(())
    }

    /// Runs `git` in the sandbox. Folders in `own` are writable too, but get no build caches.
    pub fn confine<'a>(
        &'a self,
        git: Invocation<'a>,
        writable: &[&Path],
        own: &[&Path],
    ) -> Invocation<'a> {
        let stores = self.stores.iter().map(PathBuf::as_path).filter(|store| store.exists());
        git.settings(&self.settings).confined(Permissions {
            writable: writable.iter().map(Into::into).collect(),
            readable: self.readable.clone(),
            own: stores.chain(own.iter().copied()).map(Into::into).collect(),
            ..Permissions::default()
        })
    }
}

/// The object folders of a clone that was made with `--shared` or `--reference`.
async fn borrowed_objects(git: &Git) -> Result<Vec<PathBuf>> {
    let counted = git.git(["-c", "core.quotePath=false", "count-objects", "-v"]).text().await?;
    let folders = counted.lines().filter_map(|line| line.strip_prefix("alternate: "));
    Ok(folders.map(PathBuf::from).filter(|folder| folder.join("pack").is_dir()).collect())
}
