//! `[defaults.<ritual>]`: values for the flags that were not typed.

use std::collections::BTreeMap;

use pacts::failure::Result;

use super::document::Entry;

/// Values by ritual and then by flag, so that a stronger layer replaces one flag at a time.
#[derive(Clone, Default)]
pub(super) struct Defaults(BTreeMap<String, BTreeMap<String, Vec<String>>>);

impl Defaults {
    pub fn add(&mut self, table: &Entry) -> Result<()> {
        table.entries()?.iter().try_for_each(|ritual| {
            let name = ritual.name();
            self.add_ritual(name.strip_prefix("cabinet:").unwrap_or(name), ritual)
        })
    }

    fn add_ritual(&mut self, ritual: &str, table: &Entry) -> Result<()> {
        for entry in table.entries()? {
            // Without quotes, TOML reads `[defaults.heal.mine]` as a table in a table.
            if entry.is_table() {
                self.add_ritual(&format!("{ritual}.{}", entry.name()), &entry)?;
                continue;
            }
            let flag = entry.name().replace('_', "-");
            if !flag.starts_with(char::is_alphanumeric) || flag.contains(['=', ' ']) {
                return Err(entry
                    .refuse("is not the name of a flag")
                    .hint("write `plan_only = true` for `--plan-only`"));
            }
            let items = if entry.is_list() { entry.items()? } else { vec![entry] };
            let values = items.iter().map(|item| {
                item.scalar().ok_or_else(|| item.must_be("text, a number, true or false"))
            });
            let values = values.collect::<Result<_>>()?;
            self.0.entry(ritual.to_owned()).or_default().insert(flag, values);
        }
        Ok(())
    }

    pub fn into_flags(self) -> BTreeMap<String, Vec<String>> {
        let typed = |(flag, values): (String, Vec<String>)| {
            values.into_iter().map(move |value| format!("--{flag}={value}"))
        };
        let rituals = self.0.into_iter();
        rituals
            .map(|(ritual, flags)| (ritual, flags.into_iter().flat_map(typed).collect()))
            .collect()
    }
}
