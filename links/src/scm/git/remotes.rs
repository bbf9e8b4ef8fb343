//! The repository's remotes, as configured and as git uses them.

use pacts::{failure::Result, scm::Remote};

use super::Git;

pub async fn list(git: &Git) -> Result<Vec<Remote>> {
    let keys = r"^remote\..*\.(url|gh-resolved)$";
    let config = git.git(["config", "--null", "--get-regexp", keys]);
    let Some(config) = config.text_if_found().await? else { return Ok(Vec::new()) };
    let entries = || config.split('\0').filter_map(|entry| entry.split_once('\n'));
    let in_use = git.git(["remote", "--verbose"]).text().await?;

    let mut remotes = Vec::<Remote>::new();
    for (key, url) in entries() {
        let name = key.strip_prefix("remote.").and_then(|key| key.strip_suffix(".url"));
        if let Some(name) = name
            && remotes.iter().all(|known| known.name != name)
        {
            let choice = format!("remote.{name}.gh-resolved");
            remotes.push(Remote {
                name: name.to_owned(),
                url: url.to_owned(),
                resolved_url: url_in(&in_use, name, " (fetch)").unwrap_or(url).to_owned(),
                push_url: url_in(&in_use, name, " (push)").unwrap_or(url).to_owned(),
                gh_resolved: entries().find(|(key, _)| *key == choice).map(|(_, it)| it.into()),
            });
        }
    }
    Ok(remotes)
}

/// Each line has a name, a tab, a URL and its direction. A partial clone's filter may follow.
fn url_in<'a>(listed: &'a str, name: &str, direction: &str) -> Option<&'a str> {
    listed.lines().find_map(|line| {
        let (url, _filter) = line.strip_prefix(name)?.strip_prefix('\t')?.rsplit_once(direction)?;
        Some(url)
    })
}
