//! The one HTTP client for URLs that tenants supply. It reaches public addresses, and the networks that the operator
//! has allowed. It checks the addresses that it connects to, follows no redirect and uses no proxy.

use std::{
    error::Error,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use ipnet::{IpNet, Ipv4Net};
use remit_domain::Address;
use reqwest::{
    Client, Method, RequestBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
};
use tokio::net::TcpStream;
use url::{Host, Url};

use crate::trace::{self, Place};

#[derive(Debug, thiserror::Error)]
#[error("its address is not public, and the operator has not allowed it (REMIT_ALLOW_NETWORKS)")]
pub struct Forbidden;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Connection {
    Pooled,
    /// A server may close an idle connection just as a request is written to it, and nobody could then say whether
    /// the request arrived. A call that cannot be repeated does not take that chance.
    Fresh,
}

#[derive(Debug, clap::Args)]
pub struct Networks {
    /// Networks, besides the public internet, that tenants' URLs may point to: CIDR ranges, with commas between
    #[arg(long, env = "REMIT_ALLOW_NETWORKS", value_delimiter = ',')]
    allow_networks: Vec<IpNet>,
}

#[derive(Clone)]
pub struct Egress {
    pooled: Client,
    fresh: Client,
    rule: Rule,
}

impl Egress {
    pub fn new(settings: &Networks) -> reqwest::Result<Self> {
        Self::under(Rule(settings.allow_networks.as_slice().into()))
    }

    /// For hosts that a model chooses, and no admin has named.
    pub fn public() -> reqwest::Result<Self> {
        Self::under(Rule(Arc::default()))
    }

    fn under(rule: Rule) -> reqwest::Result<Self> {
        let client = || {
            Client::builder()
                .user_agent(concat!("remit/", env!("CARGO_PKG_VERSION")))
                .dns_resolver(rule.clone())
                .redirect(reqwest::redirect::Policy::none())
                .no_proxy()
                .connect_timeout(Duration::from_secs(10))
        };
        Ok(Self { pooled: client().build()?, fresh: client().pool_max_idle_per_host(0).build()?, rule })
    }

    pub fn get(&self, url: Url) -> Result<RequestBuilder, Forbidden> {
        self.request(Method::GET, url, Connection::Fresh)
    }

    pub fn post(&self, url: Url, connection: Connection) -> Result<RequestBuilder, Forbidden> {
        self.request(Method::POST, url, connection)
    }

    /// For a library that makes its own requests to `url`.
    pub fn client_for(&self, url: &Url, connection: Connection) -> Result<&Client, Forbidden> {
        let allowed = match url.host() {
            Some(Host::Ipv4(address)) => self.rule.allows(address.into()),
            Some(Host::Ipv6(address)) => self.rule.allows(address.into()),
            Some(Host::Domain(_)) | None => true,
        };
        let client = if connection == Connection::Fresh { &self.fresh } else { &self.pooled };
        allowed.then_some(client).ok_or(Forbidden)
    }

    /// It connects to the very addresses that it has checked.
    pub async fn connect(&self, Address { host, port }: &Address) -> std::io::Result<TcpStream> {
        let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), *port)).await?;
        let allowed: Vec<SocketAddr> = found.filter(|socket| self.rule.allows(socket.ip())).collect();
        if allowed.is_empty() {
            return Err(std::io::Error::other(Forbidden));
        }
        tokio::time::timeout(Duration::from_secs(10), TcpStream::connect(&*allowed)).await?
    }

    pub fn request(&self, method: Method, url: Url, connection: Connection) -> Result<RequestBuilder, Forbidden> {
        let request = self.client_for(&url, connection)?.request(method, url);
        let traceparent = trace::here().and_then(Place::traceparent);
        Ok(traceparent.into_iter().fold(request, |request, value| request.header("traceparent", value)))
    }
}

/// The innermost cause, which names the fault and leaves out the URL.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// Up to `most` bytes of a body and a little more, and the error that cut it short, if one did.
pub async fn read_some(response: &mut reqwest::Response, most: usize) -> (Vec<u8>, Option<reqwest::Error>) {
    let mut body = Vec::new();
    while body.len() <= most {
        match response.chunk().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => break,
            Err(error) => return (body, Some(error)),
        }
    }
    (body, None)
}

#[derive(Clone)]
struct Rule(Arc<[IpNet]>);

impl Rule {
    fn allows(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        is_public(address) || self.0.iter().any(|network| network.contains(&address))
    }
}

impl Resolve for Rule {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<SocketAddr> = found.filter(|socket| rule.allows(socket.ip())).collect();
            if allowed.is_empty() { Err(Forbidden.into()) } else { Ok(Box::new(allowed.into_iter()) as Addrs) }
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    const fn network(a: u8, b: u8, prefix: u8) -> Ipv4Net {
        Ipv4Net::new_assert(Ipv4Addr::new(a, b, 0, 0), prefix)
    }
    // "This network", carrier NAT, protocol assignments, benchmarking, and multicast with all above it.
    const SPECIAL: [Ipv4Net; 5] =
        [network(0, 0, 8), network(100, 64, 10), network(192, 0, 24), network(198, 18, 15), network(224, 0, 3)];
    match address {
        IpAddr::V4(v4) => {
            !(v4.is_loopback() || v4.is_private() || v4.is_link_local() || SPECIAL.iter().any(|net| net.contains(&v4)))
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 stands for the IPv4 address in its last bits. Teredo and 6to4 tunnel to one.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2001, 0, ..] | [0x2002, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_and_allowed_networks_pass() {
        let rule = Rule(["10.1.0.0/16".parse().unwrap()].into());
        for address in ["203.0.113.7", "2001:db8::1", "10.1.2.3", "::ffff:10.1.2.3", "64:ff9b::cb00:7107"] {
            assert!(rule.allows(address.parse().unwrap()), "{address}");
        }
        let inside = [
            "127.0.0.1",
            "0.0.0.0",
            "10.2.0.1",
            "172.16.0.1",
            "192.168.0.1",
            "169.254.0.1",
            "100.64.0.1",
            "255.255.255.255",
        ];
        let inside_v6 = ["::1", "::", "fd00::1", "fe80::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"];
        for address in inside.iter().chain(&inside_v6) {
            assert!(!rule.allows(address.parse().unwrap()), "{address}");
        }
    }
}
