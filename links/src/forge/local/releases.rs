//! Branches that are bases although they are not the base, such as `release/1.0`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use pacts::{failure::Result, scm::Branch};
use regex::Regex;

use super::{
    git::Git,
    refs::{Config, Tip},
};

static LONG_LIVED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?ix-u)^(
            main | master | trunk | develop | development | staging | production | stable
          | releases?(/[!-~]+)?
          | (release|rel|stable|support|maint|maintenance|lts)[/_-]v?[0-9]+([._-]([0-9]+|x))*
          | v[0-9]+ | v?[0-9]+(\.([0-9]+|x))+
          | v?[0-9]+([._-]([0-9]+|x))*[_-](stable|release|maintenance|lts)
        )$",
    )
    .ok()
});

/// Judged by its name. A branch that the user has given a parent is a pull request to that.
pub fn is_release(branch: &Branch, config: &Config) -> bool {
    has_release_name(branch.as_str()) && config.parent(branch).is_none()
}

fn has_release_name(name: &str) -> bool {
    LONG_LIVED.as_ref().is_some_and(|pattern| pattern.is_match(name))
}

/// The parent of each of `wanted` that has one: that of the config, or else the release branch
/// with which it shares the most commits that the base lacks.
pub async fn parents(
    git: &Git,
    config: &Config,
    base: &Tip,
    all: &BTreeMap<Branch, &Tip>,
    wanted: &[&Branch],
) -> Result<BTreeMap<Branch, Branch>> {
    let beyond_base = async |tip: &Tip| -> Result<BTreeSet<String>> {
        let range = format!("{}..{}", base.commit, tip.commit);
        Ok(git.run(&["rev-list", &range, "--"], "").await?.lines().map(str::to_owned).collect())
    };
    let mut releases = Vec::new();
    for (name, tip) in all.iter().filter(|(name, _)| is_release(name, config)) {
        releases.push((name, beyond_base(tip).await?));
    }
    releases.retain(|(_, commits)| !commits.is_empty());

    let mut parents = BTreeMap::new();
    for &branch in wanted {
        let mut parent = config.parent(branch);
        if parent.is_none() && !releases.is_empty() && !is_release(branch, config) {
            let own = beyond_base(all[branch]).await?;
            let shares = releases.iter().map(|(name, its)| (its.intersection(&own).count(), *name));
            parent = shares.filter(|(shared, _)| *shared > 0).max().map(|(_, name)| name.clone());
        }
        parents.extend(parent.map(|parent| (branch.clone(), parent)));
    }
    Ok(parents)
}

#[cfg(test)]
mod tests {
    use super::has_release_name;

    #[test]
    fn release_branches_are_known_by_their_names() {
        let releases =
            "release/1.0 releases/spring release-2.3 stable/4.x 7-1-stable v2 1.4.x develop";
        for name in releases.split(' ') {
            assert!(has_release_name(name), "{name}");
        }
        for name in "release-notes fix/release 1234 support-ipv6 v2-api stable-sort".split(' ') {
            assert!(!has_release_name(name), "{name}");
        }
    }
}
