//! The names by which hosts are granted to confined programs.

use std::{fmt, net::IpAddr};

use serde::{Deserialize, Serialize};

/// A pattern with no port allows these, for HTTP and HTTPS.
const WEB_PORTS: [u16; 2] = [80, 443];

/// `NAME`, `*.NAME` or an IP address, and perhaps `:PORT`. An IPv6 address is in brackets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    /// In lower case, with no brackets and no final dot.
    name: String,
    port: Option<u16>,
}

#[derive(Debug, PartialEq)]
pub struct InvalidHost;

impl fmt::Display for InvalidHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a host is written as `example.com`, `*.example.com` or `example.com:8443`")
    }
}

impl HostPattern {
    pub fn parse(text: &str) -> Result<Self, InvalidHost> {
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) if !text.ends_with(']') => {
                let port = port.parse::<std::num::NonZeroU16>().map_err(|_| InvalidHost)?;
                (name, Some(port.get()))
            }
            _ => (text, None),
        };
        if let Some(address) = name.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            let address: std::net::Ipv6Addr = address.parse().map_err(|_| InvalidHost)?;
            return Ok(Self { name: address.to_canonical().to_string(), port });
        }
        let name = name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
        let is_label = |label: &str| {
            !label.is_empty()
                && label.bytes().all(|it| it.is_ascii_alphanumeric() || matches!(it, b'-' | b'_'))
        };
        if !name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label) {
            return Err(InvalidHost);
        }
        Ok(Self { name, port })
    }

    /// The host and the port of an HTTP or HTTPS address. A login in it is left out.
    pub fn of_url(url: &str) -> Option<Self> {
        let (scheme, rest) = url.trim().split_once("://")?;
        let scheme = scheme.to_ascii_lowercase();
        // Cargo and pip put words in front, as in `sparse+https`.
        let default_port = match scheme.rsplit('+').next()? {
            "http" => 80,
            "https" => 443,
            _ => return None,
        };
        let authority = rest.split(['/', '?', '#']).next()?;
        let Self { name, port } = Self::parse(authority.rsplit('@').next()?).ok()?;
        if name.starts_with('*') {
            return None;
        }
        Some(Self::exact(&name, port.unwrap_or(default_port)))
    }

    /// The shortest pattern that allows this port of the host. Every port of this machine is
    /// granted by its number.
    fn exact(name: &str, port: u16) -> Self {
        let mut pattern = Self { name: name.to_owned(), port: Some(port) };
        if WEB_PORTS.contains(&port) && !pattern.is_this_machine() {
            pattern.port = None;
        }
        pattern
    }

    /// A port on this machine's loopback interface.
    pub fn local(port: u16) -> Self {
        Self { name: "localhost".to_owned(), port: Some(port) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn ports(&self) -> &[u16] {
        if self.port.is_some() { self.port.as_slice() } else { &WEB_PORTS }
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.name.parse().ok()
    }

    pub fn is_this_machine(&self) -> bool {
        match self.address() {
            Some(address) => address.is_loopback() || address.is_unspecified(),
            None => self.name == "localhost" || self.name.ends_with(".localhost"),
        }
    }

    /// `name` must be in the form that [`Self::name`] has.
    pub fn allows(&self, name: &str, port: u16) -> bool {
        let is_named = match self.name.strip_prefix('*') {
            Some(ending) => name.ends_with(ending),
            None => name == self.name,
        };
        is_named && self.ports().contains(&port)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.contains(':') {
            write!(f, "[{}]", self.name)?;
        } else {
            write!(f, "{}", self.name)?;
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostPattern {
    type Error = InvalidHost;

    fn try_from(text: String) -> Result<Self, InvalidHost> {
        Self::parse(&text)
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_allows_its_own_names_and_ports_only() {
        let allows = |pattern, name, port| HostPattern::parse(pattern).unwrap().allows(name, port);
        assert!(allows("Shop.test.", "shop.test", 443) && allows("shop.test", "shop.test", 80));
        assert!(!allows("shop.test", "shop.test", 22) && !allows("shop.test", "a.shop.test", 443));
        assert!(allows("*.shop.test", "a.b.shop.test", 443));
        assert!(!allows("*.shop.test", "shop.test", 443));
        assert!(!allows("*.shop.test", "workshop.test", 443));
        assert!(allows("shop.test:22", "shop.test", 22));
        assert!(!allows("shop.test:22", "shop.test", 443));
        assert!(allows("[2001:DB8:0::1]:8080", "2001:db8::1", 8080));
    }

    #[test]
    fn what_is_not_a_host_is_refused() {
        for text in ["", "*", "*.", "a..b", "https://a.test", "a.test/x", "a.test:0", "a*.b", "::1"]
        {
            assert_eq!(HostPattern::parse(text), Err(InvalidHost), "{text}");
        }
    }

    #[test]
    fn an_address_gives_its_host_and_port() {
        let host = |url| HostPattern::of_url(url).map(|it| it.to_string());
        assert_eq!(host("sparse+https://me:pw@Mirror.test/a@b").unwrap(), "mirror.test");
        assert_eq!(host("http://mirror.test:8081?a").unwrap(), "mirror.test:8081");
        assert_eq!(host("http://localhost/v1").unwrap(), "localhost:80");
        assert_eq!(host("https://[::1]:8443").unwrap(), "[::1]:8443");
        assert_eq!(
            [host("file:///srv"), host("https://*.test"), host("a.test")],
            [None, None, None]
        );
    }
}
