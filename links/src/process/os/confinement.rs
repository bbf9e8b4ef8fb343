//! What a confined program is kept from: the user's credentials in the environment.

use std::collections::BTreeMap;

use pacts::{
    process::{Reach, is_named, is_withheld},
    project::SandboxSettings,
};

use super::Environment;

pub(super) struct Sandbox {
    /// The variables that hold secrets, less those that the user grants.
    secrets: Vec<String>,
}

impl Sandbox {
    pub(super) fn new(env: &BTreeMap<String, String>, settings: SandboxSettings) -> Self {
        let secrets = env.iter().filter(|(name, value)| {
            is_withheld(name, value) && !is_named(&settings.variables, name)
        });
        Self { secrets: secrets.map(|(name, _)| name.clone()).collect() }
    }

    pub(super) fn withhold(&self, env: &mut Environment, reach: &Reach) {
        for name in self.secrets.iter().filter(|name| !reach.grants(name)) {
            env.remove(std::ffi::OsStr::new(name));
        }
    }
}
