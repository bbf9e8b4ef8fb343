//! The model keys that the user grants to an ACP agent or a command. Our proxy holds them, and the
//! agent finds the proxy where the providers' own libraries look.

use std::collections::BTreeMap;

use pacts::{failure::Result, process::Permissions};

use super::super::key_proxy::{Api, Upstream};

pub(super) struct GrantedKey {
    pub upstream: Upstream,
    /// These get the proxy's key.
    pub key_variables: Vec<&'static str>,
    /// These get its address.
    pub address_variables: &'static [&'static str],
    pub unset: &'static [&'static str],
}

pub(super) fn granted(
    env: &BTreeMap<String, String>,
    permissions: &Permissions,
) -> Result<Vec<GrantedKey>> {
    let is_granted =
        |name: &str| permissions.grants(name) && env.get(name).is_some_and(|it| !it.is_empty());
    let mut keys = Vec::new();

    let (key_variables, others): (Vec<_>, Vec<_>) = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]
        .into_iter()
        .partition(|name| is_granted(name));
    let mut granted_env = env.clone();
    granted_env.retain(|name, _| !others.contains(&name.as_str()));
    if let Some(upstream) = Upstream::of_anthropic(&granted_env, None)? {
        keys.push(GrantedKey {
            upstream,
            key_variables,
            address_variables: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
            unset: &["ANTHROPIC_CUSTOM_HEADERS"],
        });
    }

    if is_granted("OPENAI_API_KEY") {
        let address_variables = &["OPENAI_BASE_URL", "OPENAI_API_BASE"];
        let base = address_variables.iter().filter_map(|it| env.get(*it)).find(|it| !it.is_empty());
        let mut upstream = Upstream::new(Api::OpenAi, base.map(String::as_str), env)?;
        upstream.add_bearer(&env["OPENAI_API_KEY"])?;
        let key_variables = vec!["OPENAI_API_KEY"];
        keys.push(GrantedKey { upstream, key_variables, address_variables, unset: &[] });
    }
    Ok(keys)
}
