//! What a package manager is given to resolve its lockfile from.
//!
//! Starting from one side's file would lose what the other side has pinned, and npm and yarn may
//! drop every pin when they meet conflict markers. So a manager starts from the pins of both
//! sides, keeps those that still fit the manifests, and drops the rest.

mod npm;
mod tables;
mod yarn;

use std::collections::{BTreeMap, BTreeSet};

use pacts::heal::Manager;

/// Brings the lockfile in line with the manifests, and moves no pin that it need not move.
pub fn command(manager: Manager, lockfile: &str) -> &'static str {
    match manager {
        Manager::Cargo => "cargo update --workspace",
        Manager::Npm => "npm install --package-lock-only --ignore-scripts --no-audit --no-fund",
        Manager::Pnpm => "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
        Manager::Yarn if lockfile.contains("\n__metadata:") => {
            "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install --mode=update-lockfile"
        }
        // Without `--force`, it does not write a lockfile that has all that it needs.
        Manager::Yarn => "yarn install --force --ignore-scripts --non-interactive",
        // Without `--refresh`, it trusts a lockfile whose root matches the manifest.
        Manager::Uv => "uv lock --refresh",
        // Poetry 1 moves every pin unless it is told not to, and Poetry 2 has no such option.
        Manager::Poetry => {
            "poetry lock --no-interaction $(poetry lock --help | grep -om1 -e --no-update)"
        }
        Manager::Go => "go mod tidy",
    }
}

/// A lockfile with the pins of both sides, or `None` to leave the markers to the manager.
pub fn seed(manager: Manager, before: &str, ours: &str, theirs: &str) -> Option<String> {
    let texts = [before, ours, theirs].map(|text| text.trim_start_matches('\u{feff}'));
    match manager {
        // It merges the two sides by the same rule as ours.
        Manager::Pnpm => None,
        Manager::Go => {
            let sums: BTreeSet<_> = texts[1..].iter().flat_map(|side| side.lines()).collect();
            Some(sums.into_iter().flat_map(|sum| [sum, "\n"]).collect())
        }
        Manager::Npm => npm::unite(texts),
        Manager::Yarn => Some(yarn::unite(texts)),
        Manager::Cargo | Manager::Uv | Manager::Poetry => Some(tables::unite(manager, texts)),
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
