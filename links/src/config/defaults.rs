//! `[defaults.<ritual>]`: values for the flags that were not typed.

use std::collections::BTreeMap;

use pacts::failure::Result;

use super::{
    document::{Entry, Owner},
    draft::Draft,
};

/// The flags of a heal that stand for keys which only the user may set, or that publish their work.
const USERS_FLAGS: [&str; 4] = ["all", "author", "share", "update"];

/// Values by ritual and then by flag, so that a stronger layer replaces one flag at a time.
#[derive(Clone, Default)]
pub(super) struct Defaults(BTreeMap<String, BTreeMap<String, Vec<String>>>);

pub(super) fn add(draft: &mut Draft, table: &Entry) -> Result<()> {
    table.entries()?.iter().try_for_each(|ritual| {
        let name = ritual.name();
        add_ritual(draft, name.strip_prefix("cabinet:").unwrap_or(name), ritual)
    })
}

fn add_ritual(draft: &mut Draft, ritual: &str, table: &Entry) -> Result<()> {
    let entries = table.entries()?;
    if entries.iter().any(|entry| !entry.is_table()) {
        check_name(draft, ritual, table)?;
    }
    for entry in entries {
        // Without quotes, TOML reads `[defaults.heal.mine]` as a table in a table.
        if entry.is_table() {
            add_ritual(draft, &format!("{ritual}.{}", entry.name()), &entry)?;
            continue;
        }
        let flag = entry.name().replace('_', "-");
        if !flag.starts_with(char::is_alphanumeric) || flag.contains(['=', ' ']) {
            return Err(entry
                .refuse("is not the name of a flag")
                .hint("write `plan_only = true` for `--plan-only`"));
        }
        let is_a_heal = ritual.starts_with("heal.") || ["merge", "ci", "answer"].contains(&ritual);
        if is_a_heal && entry.owner() == Owner::Repository && USERS_FLAGS.contains(&flag.as_str()) {
            return Err(draft.users_only(&entry));
        }
        let items = if entry.is_list() { entry.items()? } else { vec![entry] };
        let values = items
            .iter()
            .map(|item| item.scalar().ok_or_else(|| item.must_be("text, a number, true or false")));
        let values = values.collect::<Result<_>>()?;
        draft.defaults.0.entry(ritual.to_owned()).or_default().insert(flag, values);
    }
    Ok(())
}

/// Refuses a name that is nearly a ritual's, since a `no_push` under it would silently not apply.
fn check_name(draft: &mut Draft, ritual: &str, table: &Entry) -> Result<()> {
    let Some(known) = draft.rituals.as_ref().filter(|all| all.iter().all(|name| name != ritual))
    else {
        return Ok(());
    };
    let is_near = |name: &&String| strsim::damerau_levenshtein(&ritual.to_lowercase(), name) <= 1;
    if let Some(meant) = known.iter().find(is_near) {
        return Err(table.refuse("names no ritual").hint(format!("did you mean `{meant}`?")));
    }
    // The user's own file serves other projects' rituals too.
    if table.owner() == Owner::Repository {
        draft.notice(table, "is ignored: there is no such ritual here");
    }
    Ok(())
}

impl Defaults {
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
