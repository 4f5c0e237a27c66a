//! Reads where a request to the proxy wants to go, and what to send there first.

use httparse::Request;
use url::{Host, Position, Url};

const NOT_PASSED_ON: [&str; 5] = ["host", "connection", "keep-alive", "proxy-authorization", "proxy-connection"];

pub(super) struct Destination {
    /// In lower case and ASCII. An address is in its usual form, with no brackets.
    pub host: String,
    pub port: u16,
    /// The head of a plain request, as its server expects it. A tunnel has none.
    pub head: Option<Vec<u8>>,
}

impl Destination {
    pub fn of(request: &Request) -> Option<Self> {
        let (method, target) = (request.method?, request.path?);
        if method == "CONNECT" {
            let (host, port) = target.rsplit_once(':')?;
            return Some(Self { host: name(Host::parse(host).ok()?)?, port: port.parse().ok()?, head: None });
        }
        let url = Url::parse(target).ok().filter(|url| url.scheme() == "http")?;
        let path = &url[Position::BeforePath..Position::AfterQuery];
        // The server is told the name that was allowed, whatever the command put in `Host`.
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let version = request.version?;
        let mut head =
            format!("{method} {path} HTTP/1.{version}\r\nHost: {host}\r\nConnection: close\r\n").into_bytes();
        for header in request.headers.iter() {
            if !NOT_PASSED_ON.iter().any(|name| header.name.eq_ignore_ascii_case(name)) {
                head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        head.extend(b"\r\n");
        Some(Self { host: name(url.host()?.to_owned())?, port: url.port_or_known_default()?, head: Some(head) })
    }
}

fn name(host: Host) -> Option<String> {
    match host {
        Host::Domain(name) => (name.len() <= 254).then_some(name),
        Host::Ipv4(address) => Some(address.to_string()),
        Host::Ipv6(address) => Some(address.to_string()),
    }
}
