//! Config files: the repository's `.vekna.toml` over the user's own file.

mod checkout;
mod defaults;
mod document;
mod draft;
mod grant;
mod jobs;
mod keys;
pub mod origins;
mod roster;
mod settings;
mod skill;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use pacts::{
    engine::Loaded,
    failure::{Failure, Result},
    project::Project,
    project_rituals,
    ritual::Catalogue,
};

pub use self::grant::grant_host;
use self::{
    checkout::Checkout,
    document::{Document, Owner},
    draft::Draft,
    origins::Origins,
};

/// The config of a cast that starts in `folder`. Its `tasks` hold configured commands only.
pub fn read(
    folder: &Path,
    env: &BTreeMap<String, String>,
    rituals: Option<&Catalogue>,
) -> Result<Loaded> {
    layers(folder, env, rituals, &mut None)
}

/// Where each value of [`read`] comes from.
pub fn origins(folder: &Path, env: &BTreeMap<String, String>) -> Result<Origins> {
    let mut origins = Some(Origins::default());
    let loaded = layers(folder, env, None, &mut origins)?;
    let mut origins = origins.unwrap_or_default();
    origins.add("environment", None, &loaded.project);
    Ok(origins)
}

fn layers(
    folder: &Path,
    env: &BTreeMap<String, String>,
    rituals: Option<&Catalogue>,
    origins: &mut Option<Origins>,
) -> Result<Loaded> {
    let variable = |name: &str| env.get(name).map(String::as_str).filter(|text| !text.is_empty());
    let user_file = user_file(env);

    let checkout = Checkout::around(folder)?;
    let mut draft = Draft::new(absolute_path(env, "HOME"), user_file.clone());
    draft.origins = origins.take();
    draft.project.root = checkout.root.clone();
    // If the project has rituals of its own, this program does not know all the names.
    if !checkout.root.join(project_rituals::FOLDER).exists() {
        draft.rituals = rituals
            .map(|catalogue| catalogue.all().iter().map(|ritual| ritual.name.to_owned()).collect());
    }
    if let Some(path) = user_file
        && let Some(document) = Document::read(path, Owner::User)?
    {
        apply_user_file(&document, &checkout, &mut draft)?;
    }
    if let Some(path) = checkout.nearest(".vekna.toml")
        && let Some(document) = Document::read(path, Owner::Repository)?
    {
        keys::apply(document.top(&document.parse()?), &mut draft)?;
    }

    *origins = draft.origins.take();
    let mut loaded = draft.finish();
    apply_variables(variable, &mut loaded.project)?;
    Ok(loaded)
}

fn absolute_path(env: &BTreeMap<String, String>, variable: &str) -> Option<PathBuf> {
    env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn user_file(env: &BTreeMap<String, String>) -> Option<PathBuf> {
    let in_home = || Some(absolute_path(env, "HOME")?.join(".config"));
    Some(absolute_path(env, "XDG_CONFIG_HOME").or_else(in_home)?.join("vekna/config.toml"))
}

/// The top of the checkout around `folder`, or the folder itself if there is none.
pub fn root(folder: &Path) -> Result<PathBuf> {
    Ok(Checkout::around(folder)?.root)
}

fn apply_user_file(document: &Document, checkout: &Checkout, draft: &mut Draft) -> Result<()> {
    let table = document.parse()?;
    let (projects, general): (Vec<_>, Vec<_>) =
        document.top(&table).into_iter().partition(|entry| entry.name() == "projects");
    keys::apply(general, draft)?;

    for projects in projects {
        let mut projects = projects.entries()?;
        // A path is more specific than a name, so it is applied later and wins.
        projects.sort_by_key(|project| Path::new(project.name()).is_absolute());
        for project in projects {
            let entries = project.entries()?;
            if checkout.matches_project(project.name()) {
                keys::apply(entries, draft)?;
            } else {
                // Another project's table is only checked, so that a mistake in it shows at once.
                keys::apply(entries, &mut draft.clone())?;
            }
        }
    }
    Ok(())
}

fn apply_variables<'a>(
    variable: impl Fn(&str) -> Option<&'a str>,
    project: &mut Project,
) -> Result<()> {
    roster::apply_variables(&variable, &mut project.agent.roster)?;
    if let Some(address) = variable("RITUALS_FORGE_API_URL") {
        if crate::web_address(address).is_none() {
            return Err(Failure::setup(format!("RITUALS_FORGE_API_URL must be {WEB_ADDRESS}"))
                .hint("correct it, or unset it"));
        }
        project.forge.api_url = Some(address.to_owned());
    }
    Ok(())
}

const WEB_ADDRESS: &str = "an http or https address, with no user name or password in it";
