//! A systemd user unit.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use pacts::{
    failure::Result,
    process::Processes,
    user_service::{ServiceCommand, ServiceState, UserService},
};

use super::{check_text, remove_unit, require, run, write_unit};

const UNIT: &str = "rituals.service";

pub struct Systemd {
    pub processes: Arc<dyn Processes>,
    /// `$XDG_CONFIG_HOME`.
    pub config_folder: PathBuf,
}

impl Systemd {
    async fn systemctl(&self, arguments: &[&str]) -> Result<()> {
        require(&*self.processes, &[&["systemctl", "--user"], arguments].concat()).await
    }
}

#[async_trait]
impl UserService for Systemd {
    fn file(&self) -> PathBuf {
        self.config_folder.join("systemd/user").join(UNIT)
    }

    fn advice(&self) -> Vec<String> {
        vec![
            format!("its output: journalctl --user -u {UNIT}"),
            "to have it run while you are logged out: loginctl enable-linger".to_owned(),
        ]
    }

    async fn install(&self, command: &ServiceCommand) -> Result<()> {
        check_text(command)?;
        // This fails where there is no systemd, before anything is written.
        self.systemctl(&["daemon-reload"]).await?;
        write_unit(&self.file(), &unit(command))?;
        self.systemctl(&["enable", UNIT]).await?;
        self.systemctl(&["restart", UNIT]).await
    }

    async fn state(&self) -> Result<ServiceState> {
        if !self.file().exists() {
            return Ok(ServiceState::NotInstalled);
        }
        let ran = run(&*self.processes, &["systemctl", "--user", "is-active", UNIT]).await?;
        Ok(if ran.exit.passed() { ServiceState::Running } else { ServiceState::Stopped })
    }

    async fn remove(&self) -> Result<()> {
        if !self.file().exists() {
            return Ok(());
        }
        self.systemctl(&["disable", "--now", UNIT]).await?;
        remove_unit(&self.file())?;
        self.systemctl(&["daemon-reload"]).await
    }
}

/// 143 is the exit code of a cast that was told to stop, by systemd or by `rituals cancel`.
fn unit(command: &ServiceCommand) -> String {
    let (program, arguments) = command.words.split_at(1);
    // Variables are expanded in arguments, and not in the program's path.
    let arguments = arguments.iter().map(|word| quoted(word).replace('$', "$$"));
    let words: Vec<_> = program.iter().map(|word| quoted(word)).chain(arguments).collect();
    let variables = command
        .variables
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))));
    format!(
        "[Unit]\n\
         Description=Rituals heals your pull requests\n\n\
         [Service]\n\
         ExecStart={}\n\
         {}\
         EnvironmentFile=-{}\n\
         KillMode=mixed\n\
         SuccessExitStatus=143\n\
         Restart=on-failure\n\
         RestartSec=5min\n\n\
         [Install]\n\
         WantedBy=default.target\n",
        words.join(" "),
        variables.collect::<String>(),
        command.variables_file.to_string_lossy().replace('%', "%%"),
    )
}

/// See systemd.syntax(7) for the quotes, and systemd.unit(5) for `%`.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_text_stays_text() {
        let unit = unit(&ServiceCommand {
            words: vec!["/a $b/rituals".into(), "--hint=\"100%\" $HOME".into()],
            variables: [("PATH".into(), "/a\\b:/%h".into())].into(),
            variables_file: "/c/service.env".into(),
        });
        assert!(unit.contains(r#"ExecStart="/a $b/rituals" "--hint=\"100%%\" $$HOME""#), "{unit}");
        assert!(unit.contains(r#"Environment="PATH=/a\\b:/%%h""#), "{unit}");
    }
}
