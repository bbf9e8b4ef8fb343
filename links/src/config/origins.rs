//! Where every value came from. A copy of the config is recorded after each key is applied.

use std::time::Duration;

use pacts::{project::Project, upkeep::Setting};
use serde_json::Value;

use super::keys::{self, Stored};

#[derive(Clone)]
pub struct Origins(Vec<Stage>);

#[derive(Clone)]
struct Stage {
    origin: String,
    /// The key that was applied, even if it changed nothing.
    key: Option<&'static str>,
    project: Value,
}

impl Default for Origins {
    fn default() -> Self {
        let mut origins = Self(Vec::new());
        origins.add(Setting::DEFAULT_ORIGIN, None, &Project::default());
        origins
    }
}

impl Origins {
    pub fn add(&mut self, origin: &str, key: Option<&'static str>, project: &Project) {
        // The root is no setting, and need not be text.
        let project = Project { root: Default::default(), ..project.clone() };
        let project = serde_json::to_value(project).unwrap_or_default();
        self.0.push(Stage { origin: origin.to_owned(), key, project });
    }

    /// Every setting, sorted by key.
    pub fn settings(&self) -> Vec<Setting> {
        let mut all = Vec::new();
        for key in keys::CURRENT {
            match key.stored {
                Stored::Nothing => {}
                Stored::Value(pointer) => all.extend(self.setting(key.name, pointer)),
                Stored::Duration(pointer) => {
                    all.extend(self.text_setting(key.name, pointer, duration_text));
                }
                Stored::BranchPattern(pointer) => {
                    all.extend(self.text_setting(key.name, pointer, branch_pattern_text));
                }
                Stored::Table(pointer) => all.extend(self.table_settings(key.name, pointer)),
            }
        }
        all.sort_by(|a, b| a.key.cmp(&b.key));
        all
    }

    fn final_value(&self, pointer: &str) -> Option<&Value> {
        self.0.last()?.project.pointer(pointer)
    }

    /// The origin is the last stage that set `key` to its final value, or else the stage since
    /// which the value has not changed.
    fn setting(&self, key: &str, pointer: &str) -> Option<Setting> {
        let value = self.final_value(pointer)?;
        let has_value = |stage: &&Stage| stage.project.pointer(pointer) == Some(value);
        let stages: Vec<_> = self.0.iter().rev().take_while(has_value).collect();
        let stage = stages.iter().find(|stage| stage.key == Some(key)).or(stages.last())?;
        Some(Setting { key: key.to_owned(), value: value.clone(), origin: stage.origin.clone() })
    }

    fn text_setting(
        &self,
        key: &str,
        pointer: &str,
        to_text: fn(&Value) -> Option<String>,
    ) -> Option<Setting> {
        let mut setting = self.setting(key, pointer)?;
        if let Some(text) = to_text(&setting.value) {
            setting.value = Value::String(text);
        }
        Some(setting)
    }

    fn table_settings(&self, key: &str, pointer: &str) -> Vec<Setting> {
        let Some(Value::Object(table)) = self.final_value(pointer) else { return Vec::new() };
        let settings = table.keys().filter_map(|name| {
            let escaped = name.replace('~', "~0").replace('/', "~1");
            self.setting(&format!("{key}.{name}"), &format!("{pointer}/{escaped}"))
        });
        settings.collect()
    }
}

fn duration_text(value: &Value) -> Option<String> {
    let duration: Duration = serde_json::from_value(value.clone()).ok()?;
    Some(humantime::format_duration(duration).to_string())
}

fn branch_pattern_text(value: &Value) -> Option<String> {
    Some(format!("{}{{sha}}{}", value["before"].as_str()?, value["after"].as_str()?))
}
