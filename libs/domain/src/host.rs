//! Hosts that a sandbox may reach, or that a credential may be sent to.

use std::{collections::BTreeSet, fmt, str::FromStr};

use url::{Host, Url};

use crate::Invalid;

/// What a pattern with no port stands for.
const WEB: [u16; 2] = [80, 443];

/// A host, `*.` and a domain, or `*`; and perhaps a port.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostPattern {
    host: String,
    port: Option<u16>,
}

/// One host and port, spelled in the one way that it is both checked and dialled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        let host = if host.contains(':') && !host.starts_with('[') { format!("[{host}]") } else { host.into() };
        canonical(&host).map(|host| Self { host, port })
    }

    pub fn of(url: &Url) -> Option<Self> {
        Self::new(url.host_str()?, url.port_or_known_default()?)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

fn canonical(host: &str) -> Option<String> {
    let host = Host::parse(host.strip_suffix('.').unwrap_or(host)).ok()?.to_string();
    (host.len() <= 253 && !host.contains('*')).then_some(host)
}

impl HostPattern {
    pub fn matches(&self, address: &Address) -> bool {
        self.covers(&Self { host: address.host.clone(), port: Some(address.port) })
    }

    pub fn is_exact(&self) -> bool {
        !self.host.starts_with('*')
    }

    fn covers(&self, other: &Self) -> bool {
        let has_host = self.host.strip_prefix('*').map_or(self.host == other.host, |end| other.host.ends_with(end));
        has_host
            && (self.port == other.port || (self.port.is_none() && other.port.is_some_and(|port| WEB.contains(&port))))
    }

    /// Those of either list that the other allows too.
    pub fn in_both(one: &BTreeSet<Self>, other: &BTreeSet<Self>) -> BTreeSet<Self> {
        let within = |these: &BTreeSet<Self>, those: &BTreeSet<Self>| {
            these.iter().filter(|this| those.iter().any(|that| that.covers(this))).cloned().collect::<BTreeSet<_>>()
        };
        &within(one, other) | &within(other, one)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl FromStr for HostPattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let with_port = text.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
        let (host, port) = with_port.unwrap_or((text, None));
        let host = match host.strip_prefix("*.") {
            Some(domain) => canonical(domain).map(|domain| format!("*.{domain}")),
            None if host == "*" => Some(host.into()),
            None => canonical(host),
        };
        let expected = "a host, with no scheme or path: `example.com`, `*.example.com` or `*`, and perhaps `:PORT`";
        host.map(|host| Self { host, port }).ok_or_else(|| Invalid::expected(text, expected))
    }
}

spelled!(HostPattern, "*.example.com");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_a_host_however_that_is_spelled_and_no_other() {
        for (pattern, host, port, matches) in [
            ("Example.com", "EXAMPLE.com.", 443, true),
            ("example.com", "example.com", 22, false),
            ("example.com", "a.example.com", 443, false),
            ("*.example.com", "a.b.example.com", 80, true),
            ("*.example.com", "example.com", 80, false),
            ("*.example.com", "badexample.com", 80, false),
            ("bücher.example:8443", "xn--bcher-kva.example", 8443, true),
            ("[2001:db8::1]:81", "2001:db8:0::1", 81, true),
            ("*", "example.org", 443, true),
        ] {
            let address = Address::new(host, port).unwrap();
            assert_eq!(pattern.parse::<HostPattern>().unwrap().matches(&address), matches, "{pattern} {host}");
        }
        for bad in ["https://example.com", "example.com/a", "a.*.com", "", "example.com:99999"] {
            assert!(bad.parse::<HostPattern>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_lower_list_only_narrows() {
        let list = |all: &[&str]| all.iter().map(|one| one.parse().unwrap()).collect();
        let both = HostPattern::in_both(&list(&["*.a.com", "b.com"]), &list(&["x.a.com", "*.com:22", "c.com"]));
        assert_eq!(both, list(&["x.a.com"]));
    }
}
