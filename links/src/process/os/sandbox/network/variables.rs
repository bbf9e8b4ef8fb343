//! The variables by which tools are told of our proxy.

use std::ffi::OsStr;

use super::super::super::Environment;

/// Yarn reads only its own.
const PROXY_VARIABLES: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "http_proxy",
    "https_proxy",
];

/// These outrank a proxy in a tool's settings, which the program could not reach.
const OVERRIDING_VARIABLES: &[&str] =
    &["CARGO_HTTP_PROXY", "PIP_PROXY", "npm_config_https_proxy", "npm_config_proxy"];

const REMOVED_VARIABLES: &[&str] =
    &["ALL_PROXY", "NPM_CONFIG_HTTPS_PROXY", "NPM_CONFIG_PROXY", "all_proxy"];

const DIRECT_HOSTS: &str = "localhost,127.0.0.1,::1,0.0.0.0";
const DIRECT_HOSTS_VARIABLES: &[&str] = &["NO_PROXY", "no_proxy"];

pub(super) fn name_proxy(env: &mut Environment, port: u16, overrides_settings: bool) {
    let address = format!("http://127.0.0.1:{port}");
    for name in REMOVED_VARIABLES {
        env.remove(OsStr::new(name));
    }
    for name in PROXY_VARIABLES {
        env.insert(name.into(), (&address).into());
    }
    for name in DIRECT_HOSTS_VARIABLES {
        env.insert(name.into(), DIRECT_HOSTS.into());
    }
    if overrides_settings {
        for name in OVERRIDING_VARIABLES {
            env.insert(name.into(), (&address).into());
        }
        env.insert("npm_config_noproxy".into(), DIRECT_HOSTS.into());
    }
    // On Linux the name server leads Java and Node's `fetch`, which read none of the above. These
    // would only make them print more.
    if cfg!(not(target_os = "linux")) {
        env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        let java = env.entry("JAVA_TOOL_OPTIONS".into()).or_default();
        for scheme in ["http", "https"] {
            java.push(format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"));
        }
    }
}
