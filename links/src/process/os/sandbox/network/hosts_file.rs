//! The names in `/etc/hosts`. A program finds these by itself, and never asks our name server.

use std::{collections::BTreeMap, net::IpAddr};

use pacts::process::HostPattern;

pub(super) struct HostsFile(BTreeMap<String, IpAddr>);

impl HostsFile {
    pub(super) fn read() -> Self {
        // If it cannot be read, no confined program finds a name there either.
        Self::parse(&String::from_utf8_lossy(&std::fs::read("/etc/hosts").unwrap_or_default()))
    }

    fn parse(text: &str) -> Self {
        let mut addresses = BTreeMap::new();
        for line in text.lines() {
            let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
            let Some(Ok(address)) = words.next().map(str::parse::<IpAddr>) else { continue };
            // Lists of blocked names use this address, and are long.
            if !address.is_unspecified() {
                addresses.extend(words.map(|name| (name.to_ascii_lowercase(), address)));
            }
        }
        Self(addresses)
    }

    pub(super) fn lists(&self, host: &HostPattern) -> bool {
        match host.name().strip_prefix('*') {
            Some(ending) => self.0.keys().any(|name| name.ends_with(ending)),
            None => self.0.contains_key(host.name()),
        }
    }

    #[cfg(target_os = "linux")]
    pub(super) fn name_of(&self, address: IpAddr) -> Option<&str> {
        self.0.iter().find(|(_, listed)| **listed == address).map(|(name, _)| name.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_aliases_are_listed_and_comments_are_not() {
        let file =
            HostsFile::parse("192.0.2.1 Mirror.test a.shop.test # old.test\r\n# ::1 b.test\n");
        let lists = |host| file.lists(&HostPattern::parse(host).unwrap());
        assert!(lists("mirror.test:8443") && lists("*.shop.test"));
        assert!(!lists("old.test") && !lists("b.test") && !lists("shop.test"));
    }
}
