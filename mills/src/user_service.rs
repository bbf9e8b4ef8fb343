//! What a user service is given. Its unit is a file that others may read, so it gets no secret.

use std::{collections::BTreeMap, path::Path};

use pacts::{
    failure::{Failure, Result},
    secret::Secrets,
    user_service::ServiceCommand,
};

/// A service starts with almost no variables. These say where programs, files and certificates are.
const PASSED_ON: [&str; 12] = [
    "PATH",
    "LANG",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "JAVA_HOME",
    "GOPATH",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

pub fn command(
    program: &Path,
    arguments: &[String],
    env: &BTreeMap<String, String>,
    config_folder: &Path,
    secrets: &dyn Secrets,
) -> Result<ServiceCommand> {
    let words = [&[program.to_string_lossy().into_owned()], arguments].concat();
    let mut variables = env.clone();
    variables.retain(|name, _| PASSED_ON.contains(&name.as_str()));
    if words.iter().chain(variables.values()).any(|text| secrets.hide(text) != text.as_str()) {
        return Err(Failure::setup("the service's flags or paths hold a secret")
            .hint("leave it out, since the unit is a plain file"));
    }
    Ok(ServiceCommand { words, variables, variables_file: config_folder.join("vekna/service.env") })
}
