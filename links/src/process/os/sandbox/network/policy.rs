//! Which hosts, ports and addresses a confined program may reach.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use pacts::process::HostPattern;

use super::Destination;

/// Package registries, and the hosts of sources and toolchains that builds fetch. None is a
/// wildcard or a storage service, where anybody could have a name or a bucket of their own.
const BUILD_HOSTS: &[&str] = &[
    // Rust
    "crates.io index.crates.io static.crates.io static.rust-lang.org",
    // JavaScript
    "registry.npmjs.org registry.npmjs.com registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io",
    "nodejs.org deno.land binaries.prisma.sh",
    // Python
    "pypi.org pypi.python.org files.pythonhosted.org www.python.org releases.astral.sh",
    "download.pytorch.org conda.anaconda.org repo.anaconda.com",
    // Go
    "proxy.golang.org sum.golang.org go.dev golang.org dl.google.com",
    // Java, Kotlin and Clojure
    "repo.maven.apache.org repo1.maven.org maven.google.com repo.clojars.org jitpack.io",
    "services.gradle.org downloads.gradle.org plugins.gradle.org plugins-artifacts.gradle.org",
    // Ruby, PHP, .NET, Elixir, Dart and Haskell
    "rubygems.org index.rubygems.org packagist.org repo.packagist.org api.nuget.org",
    "globalcdn.nuget.org repo.hex.pm builds.hex.pm pub.dev hackage.haskell.org",
    // Browsers for tests, and mise's list of versions
    "cdn.playwright.dev playwright.download.prss.microsoft.com download.cypress.io cdn.cypress.io",
    "mise-versions.jdx.dev",
    // Sources
    "github.com api.github.com codeload.github.com raw.githubusercontent.com",
    "objects.githubusercontent.com release-assets.githubusercontent.com",
    "gitlab.com bitbucket.org codeberg.org",
];

static DEFAULT_HOSTS: LazyLock<Vec<HostPattern>> = LazyLock::new(|| {
    let names = BUILD_HOSTS.iter().flat_map(|line| line.split_whitespace());
    names.filter_map(|name| HostPattern::parse(name).ok()).collect()
});

/// Clouds hand out credentials at these, besides the link-local addresses.
const METADATA_SERVICES: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

pub(in super::super) struct Policy {
    granted: Vec<HostPattern>,
}

impl Policy {
    pub(in super::super) fn new(granted: impl Iterator<Item = HostPattern>) -> Self {
        Self { granted: granted.collect() }
    }

    pub(super) fn grant(&mut self, host: HostPattern) {
        self.granted.push(host);
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = &HostPattern> {
        self.granted.iter().chain(DEFAULT_HOSTS.iter())
    }

    pub(in super::super) fn allows(&self, destination: &Destination) -> bool {
        if destination.is_this_machine() {
            let mut local = self.granted.iter().filter(|host| host.is_this_machine());
            return local.any(|host| host.ports().contains(&destination.port));
        }
        self.patterns().any(|host| host.allows(&destination.name, destination.port))
    }

    /// Whether any port of this host is allowed.
    #[cfg(target_os = "linux")]
    pub(super) fn allows_name(&self, name: &str) -> bool {
        self.patterns().any(|host| host.ports().iter().any(|port| host.allows(name, *port)))
    }

    /// Whether an allowed name may lead to `address`. A private address may, since companies point
    /// the registries' names at their own caches.
    pub(super) fn may_resolve_to(&self, destination: &Destination, address: IpAddr) -> bool {
        let address = address.to_canonical();
        if self.allows(&Destination::from(std::net::SocketAddr::new(address, destination.port))) {
            return true;
        }
        if address.is_loopback() || address.is_unspecified() {
            // A stranger may control a name that only a wildcard matches.
            return self.patterns().any(|host| host.name() == destination.name);
        }
        !is_link_local_or_metadata(address) && !address.is_multicast()
    }
}

pub(in super::super) fn is_link_local_or_metadata(address: IpAddr) -> bool {
    match address.to_canonical() {
        address if METADATA_SERVICES.contains(&address) => true,
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => match address.octets() {
            // A NAT64 gateway passes these on to the IPv4 address at their end.
            [0, 0x64, 0xff, 0x9b, .., a, b, c, d] => is_link_local_or_metadata([a, b, c, d].into()),
            _ => address.is_unicast_link_local(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(granted: &[&str]) -> Policy {
        Policy::new(granted.iter().map(|host| HostPattern::parse(host).unwrap()))
    }

    fn allows(policy: &Policy, host: &str, port: u16) -> bool {
        policy.allows(&Destination::new(host, port).unwrap())
    }

    #[test]
    fn by_default_only_the_web_ports_of_build_hosts_are_open() {
        let names = BUILD_HOSTS.iter().flat_map(|line| line.split_whitespace());
        assert_eq!(names.count(), DEFAULT_HOSTS.len());
        let policy = policy(&[]);
        assert!(allows(&policy, "PyPI.org.", 443) && allows(&policy, "registry.npmjs.org", 80));
        for (host, port) in [
            ("github.com", 22),
            ("pypi.org.shop.test", 443),
            ("notpypi.org", 443),
            ("localhost", 443),
            ("2130706433", 443),
            ("192.0.2.1", 443),
        ] {
            assert!(!allows(&policy, host, port), "{host}:{port}");
        }
    }

    #[test]
    fn a_granted_port_is_open_under_each_name_of_this_machine_and_nowhere_else() {
        let policy = policy(&["localhost:5432"]);
        for host in ["localhost", "db.localhost", "127.0.0.2", "[::1]", "[::ffff:127.0.0.1]"] {
            assert!(allows(&policy, host, 5432) && !allows(&policy, host, 5433), "{host}");
        }
        assert!(!allows(&policy, "192.0.2.1", 5432));
    }

    #[test]
    fn a_name_never_leads_to_a_link_local_or_metadata_address() {
        let policy = policy(&["mirror.test", "*.shop.test"]);
        let leads = |name, address: &str| {
            policy.may_resolve_to(&Destination::new(name, 443).unwrap(), address.parse().unwrap())
        };
        for address in [
            "169.254.169.254",
            "169.254.170.2",
            "::ffff:169.254.169.254",
            "64:ff9b::a9fe:a9fe",
            "fe80::1",
            "fd00:ec2::254",
            "100.100.100.200",
            "224.0.0.1",
        ] {
            assert!(!leads("mirror.test", address) && !leads("pypi.org", address), "{address}");
        }
        assert!(leads("pypi.org", "10.0.0.7") && leads("a.shop.test", "2001:db8::1"));
        assert!(leads("mirror.test", "127.0.0.1"));
        assert!(!leads("a.shop.test", "127.0.0.1") && !leads("a.shop.test", "0.0.0.0"));
    }
}
