//! No adapter uses another.
//!
//! `links/src/<port>/<name>` is an adapter if it implements a port of `pacts`. Any other module
//! there is shared by that port's adapters, and by them alone. `lib.rs`, and the modules in
//! [`SHARED`], are for the adapters of every port.

use std::collections::BTreeSet;

use super::{
    Violation,
    source::{Crate, Mention, Usage},
};

/// Both the `Scm` adapter and the local forge start git. Forges, agents and the sandbox use HTTP.
const SHARED: [&str; 3] = ["git_program", "http_client", "http_server"];

/// An agent calls back into its cast through this trait, so a wrapper of it is not an adapter.
const CALLBACK: &str = "AgentHost";

fn is_port(path: &[String]) -> bool {
    path[0] == "pacts" && path.last().is_some_and(|name| name != CALLBACK)
}

pub(super) fn check(source: &Crate) -> Vec<Violation> {
    let implements_port = |mention: &&Mention| {
        mention.usage == Usage::Implemented
            && !mention.in_test
            && source.meanings(mention).iter().any(|path| is_port(path))
    };
    let implementations = source.mentions.iter().filter(implements_port);
    let adapters: BTreeSet<_> = implementations.filter_map(|it| it.module.get(..2)).collect();

    let fault = |mention: &Mention, target: &[String]| {
        let from = &mention.module;
        let port = target.get(..1)?;
        let unit = target.get(..2).filter(|&unit| source.names.is_module(unit)).unwrap_or(port);
        let is_import = matches!(mention.usage, Usage::Import | Usage::Export);
        // The files above an adapter may pass its name on; what uses that name is judged itself.
        if !source.names.is_module(port) || (is_import && unit.starts_with(from)) {
            return None;
        }
        let user = from[..from.len().min(2)].join("/");
        let used = unit.join("/");
        if adapters.contains(unit) && !from.starts_with(unit) {
            Some(format!("`{user}` uses the adapter `{used}`; have `inits` hand it the port"))
        } else if !from.starts_with(port) && !SHARED.contains(&port[0].as_str()) {
            Some(format!("`{user}` uses `{used}`, which is for the adapters of that port alone"))
        } else {
            None
        }
    };

    let mentions = source.mentions.iter().filter(|mention| match mention.usage {
        Usage::Method => false,
        // One word alone is a variable, or was judged where it was imported.
        Usage::Path | Usage::Macro | Usage::Implemented => mention.path.len() > 1,
        Usage::Import | Usage::Export => true,
    });
    let violations = mentions.filter_map(|mention| {
        let meanings = source.meanings(mention);
        let mut ours = meanings.iter().filter(|path| path[0] == "crate");
        Some(Violation(mention.place.clone(), ours.find_map(|path| fault(mention, &path[1..]))?))
    });
    violations.collect()
}
