//! Having a package manager resolve the conflict in its lockfile.
//!
//! Starting from one side's file would lose what the other side has pinned, and npm and yarn may
//! drop every pin when they meet conflict markers. So a manager starts from the pins of both
//! sides, keeps those that still fit the manifests, and drops the rest.

mod bun;
mod bundler;
mod composer;
mod mix;
mod npm;
mod tables;
#[cfg(test)]
mod tests;
mod yarn;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use pacts::{
    cast::Cast,
    failure::{Cause, Result},
    heal::{Change, PackageManager},
    pool::Checkout,
    scm::TreeId,
};

use super::{exact_text, fork_tree, tool};
use crate::heal::conflicts::manager_of;

/// The change's tree as the package manager leaves it. `None` if the manager fails, if `path`
/// is not a lockfile that both sides have, or if their pins cannot be united.
pub async fn resolve(
    cast: &Cast,
    change: &Change,
    path: &str,
) -> Result<Option<(PackageManager, TreeId)>> {
    let Some(manager) = manager_of(path) else { return Ok(None) };
    let scm = cast.services().scm().await?;
    let fork = fork_tree(&*scm, &change.work.tip, change.base_side()).await?;
    let base_tree = scm.tree_of(change.base_side()).await?;
    let paths = [path.to_owned()];
    let Some(on_branch) = scm.changes(&fork, &change.work.tree, &paths).await?.pop() else {
        return Ok(None);
    };
    let Some(on_base) = scm.changes(&fork, &base_tree, &paths).await?.pop() else {
        return Ok(None);
    };
    let Some(ours) = exact_text(&on_branch.after) else { return Ok(None) };
    let Some(theirs) = exact_text(&on_base.after) else { return Ok(None) };
    let before = exact_text(&on_branch.before).unwrap_or_default();

    let tree = match with_both_pins(manager, before, ours, theirs) {
        Some(text) => scm.with_texts(&change.tree, &[(path.to_owned(), text)]).await?,
        // pnpm reads conflict markers, and unites the two sides by the same rule as `unite`.
        None if manager == PackageManager::Pnpm => change.tree.clone(),
        None => return Ok(None),
    };
    let run = tool(cast, command(manager, theirs), &Checkout { tree, ..change.checkout() })
        .title(format!("resolve {path} with {manager}"))
        .cwd(Path::new(path).parent().unwrap_or(Path::new("")))
        .unprepared()
        .await?;
    if !run.passed() {
        // The host is closed to an agent too, so none is paid.
        if let Some(denial) = run.denied
            && denial.cause == Some(Cause::HostClosed)
        {
            return Err(denial.during(format!("{manager} cannot resolve {path}")));
        }
        return Ok(None);
    }
    Ok(run.tree.map(|tree| (manager, tree)))
}

/// Brings the lockfile in line with the manifests, and moves no pin that it need not move.
fn command(manager: PackageManager, lockfile: &str) -> &'static str {
    match manager {
        PackageManager::Cargo => "cargo update --workspace",
        PackageManager::Npm => {
            "npm install --package-lock-only --ignore-scripts --no-audit --no-fund"
        }
        PackageManager::Pnpm => {
            "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts"
        }
        PackageManager::Yarn if lockfile.contains("\n__metadata:") => {
            "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install --mode=update-lockfile"
        }
        // Without `--force`, yarn does not rewrite a lockfile that has all that it needs.
        PackageManager::Yarn => "yarn install --force --ignore-scripts --non-interactive",
        // Without `--refresh`, uv trusts a lockfile whose root matches the manifest.
        PackageManager::Uv => "uv lock --refresh",
        // Poetry 1 moves every pin unless it is told not to, and Poetry 2 has no such option.
        PackageManager::Poetry => {
            "poetry lock --no-interaction $(poetry lock --help | grep -om1 -e --no-update)"
        }
        PackageManager::Go => "go mod tidy",
        PackageManager::Bundle => "BUNDLE_FROZEN=false BUNDLE_DEPLOYMENT=false bundle lock",
        // An update of a package that is not there moves no pin. Unlike `--lock`, it checks the
        // pins against the manifest, and drops those that nothing needs.
        PackageManager::Composer => {
            "COMPOSER_NO_AUDIT=1 composer update no-such/package --no-install --no-scripts \
             --no-plugins --no-interaction"
        }
        PackageManager::Bun => "bun install --lockfile-only --ignore-scripts",
        PackageManager::Pdm => "pdm lock --update-reuse",
        // Mix cannot lock without fetching, and what it fetches must not become a part of the merge.
        PackageManager::Mix => {
            "t=$(mktemp -d) && export MIX_DEPS_PATH=$t/deps MIX_BUILD_ROOT=$t/build && \
             mix deps.get && mix deps.unlock --unused"
        }
    }
}

/// A lockfile with the pins of both sides, or `None` if none can be made.
fn with_both_pins(
    manager: PackageManager,
    before: &str,
    ours: &str,
    theirs: &str,
) -> Option<String> {
    let texts = [before, ours, theirs].map(|text| text.trim_start_matches('\u{feff}'));
    match manager {
        PackageManager::Pnpm => None,
        PackageManager::Go => {
            let sums: BTreeSet<_> = texts[1..].iter().flat_map(|side| side.lines()).collect();
            Some(sums.into_iter().flat_map(|sum| [sum, "\n"]).collect())
        }
        PackageManager::Npm => npm::unite(texts),
        PackageManager::Yarn => Some(yarn::unite(texts)),
        PackageManager::Cargo
        | PackageManager::Uv
        | PackageManager::Poetry
        | PackageManager::Pdm => Some(tables::unite(manager, texts)),
        PackageManager::Bundle => bundler::unite(texts),
        PackageManager::Composer => composer::unite(texts),
        PackageManager::Bun => bun::unite(texts),
        PackageManager::Mix => mix::unite(texts),
    }
}

/// One package's entry, under a key that at most one version can hold.
#[derive(Default, PartialEq)]
struct Pin<T> {
    version: Vec<u64>,
    entry: T,
}

type Pins<T> = BTreeMap<String, Pin<T>>;

fn numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).map_while(|number| number.parse().ok()).collect()
}

/// Whether both sides have moved a pin that has no version, such as a git revision, to different
/// places. Nothing then says which is newer.
fn is_contested<T: PartialEq>([before, ours, theirs]: &[Pins<T>; 3]) -> bool {
    ours.iter().any(|(key, our)| {
        let Some(their) = theirs.get(key) else { return false };
        let both_moved = [our, their].iter().all(|pin| before.get(key) != Some(pin));
        both_moved && our != their && (our.version.is_empty() || their.version.is_empty())
    })
}

/// Each pin from the side that moved it, or the newer one if both did. Nothing is removed, since a
/// package that one side dropped may be one that the other now needs.
fn unite<T: PartialEq>([before, ours, mut pins]: [Pins<T>; 3]) -> Pins<T> {
    for (key, our) in ours {
        let old = before.get(&key);
        let moved = |pin: &Pin<T>| old.is_none_or(|old| old.version != pin.version);
        let is_ours = pins.get(&key).is_none_or(|their| match (moved(&our), moved(their)) {
            (true, true) => our.version > their.version,
            (false, false) => old == Some(their),
            (we_moved_it, _) => we_moved_it,
        });
        if is_ours {
            pins.insert(key, our);
        }
    }
    pins
}
