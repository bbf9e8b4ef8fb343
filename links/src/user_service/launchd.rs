//! A launchd agent.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use pacts::{
    failure::Result,
    process::Processes,
    text::shell_word,
    user_service::{ServiceCommand, ServiceState, UserService},
};

use super::{check_text, remove_unit, require, run, write_unit};

const LABEL: &str = "rituals.heal";

/// launchd reads no file of variables, so a shell does. It also empties the log at each start.
const READ_VARIABLES: &str = r#"set -a; [ ! -f "$1" ] || . "$1"; : > "$2"; shift 2; exec "$@""#;

pub struct Launchd {
    pub processes: Arc<dyn Processes>,
    pub home: PathBuf,
}

impl Launchd {
    fn log(&self) -> PathBuf {
        self.home.join("Library/Logs/rituals.log")
    }

    /// It fails if the agent is not loaded, which is as good.
    async fn stop(&self) -> Result<()> {
        run(&*self.processes, &["launchctl", "bootout", &target()]).await?;
        Ok(())
    }
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn target() -> String {
    format!("{}/{LABEL}", domain())
}

#[async_trait]
impl UserService for Launchd {
    fn file(&self) -> PathBuf {
        self.home.join(format!("Library/LaunchAgents/{LABEL}.plist"))
    }

    fn advice(&self) -> Vec<String> {
        vec![format!("its output: tail -f {}", shell_word(&self.log().to_string_lossy()))]
    }

    async fn install(&self, command: &ServiceCommand) -> Result<()> {
        check_text(command)?;
        self.stop().await?;
        let file = self.file();
        write_unit(&file, &property_list(command, &self.log()))?;
        let words = ["launchctl", "bootstrap", &domain(), &file.to_string_lossy()];
        require(&*self.processes, &words).await
    }

    async fn state(&self) -> Result<ServiceState> {
        if !self.file().exists() {
            return Ok(ServiceState::NotInstalled);
        }
        let ran = run(&*self.processes, &["launchctl", "print", &target()]).await?;
        let is_running = String::from_utf8_lossy(&ran.stdout).contains("state = running");
        Ok(if is_running { ServiceState::Running } else { ServiceState::Stopped })
    }

    async fn remove(&self) -> Result<()> {
        self.stop().await?;
        remove_unit(&self.file())
    }
}

fn property_list(command: &ServiceCommand, log: &Path) -> String {
    let log = log.to_string_lossy();
    let variables_file = command.variables_file.to_string_lossy();
    let shell = ["/bin/sh", "-c", READ_VARIABLES, "sh", &variables_file, &log];
    let words = shell.into_iter().chain(command.words.iter().map(String::as_str));
    let words: String = words.map(|word| format!("    {}\n", string(word))).collect();
    let variables = command.variables.iter();
    let variables: String = variables
        .map(|(name, value)| format!("    <key>{name}</key>{}\n", string(value)))
        .collect();
    let log = string(&log);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{words}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>KeepAlive</key><true/>
  <key>ThrottleInterval</key><integer>300</integer>
  <key>StandardOutPath</key>{log}
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
    )
}

fn string(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_text_stays_text() {
        let command = ServiceCommand {
            words: vec!["/bin/rituals".into(), "--hint=a </string> & b".into()],
            variables: [("PATH".into(), "/a&b".into())].into(),
            variables_file: "/c/service.env".into(),
        };
        let list = property_list(&command, Path::new("/log"));
        assert!(list.contains("<string>--hint=a &lt;/string&gt; &amp; b</string>"), "{list}");
        assert!(list.contains("<key>PATH</key><string>/a&amp;b</string>"), "{list}");
    }
}
