//! The proxy that the JVM would take to a server.

use std::net::Ipv6Addr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::ProxyProtocol;

use super::Error;
use crate::push::jvm;

const DEFAULT_NON_PROXY_HOSTS: &str = "localhost|127.*|[::1]|0.0.0.0|[::0]";

#[rustfmt::skip]
const PROPERTIES: [&str; 15] = [
    "http.proxyHost", "http.proxyPort", "http.proxyUser", "http.proxyPassword", "http.nonProxyHosts",
    "https.proxyHost", "https.proxyPort", "https.proxyUser", "https.proxyPassword",
    "socksProxyHost", "socksProxyPort", "socksProxyVersion", "socksNonProxyHosts",
    "java.net.socks.username", "java.net.socks.password",
];

pub struct Proxy {
    protocol: ProxyProtocol,
    host: String,
    port: u16,
    /// The user and the password.
    credentials: Option<(String, String)>,
}

impl Proxy {
    pub fn for_agent(&self) -> Result<ureq::Proxy, Error> {
        let host = self.host.parse::<Ipv6Addr>().map_or(self.host.clone(), |address| format!("[{address}]"));
        let mut proxy = ureq::Proxy::builder(self.protocol).host(&host).port(self.port);
        if let Some((user, password)) = &self.credentials {
            proxy = proxy.username(user).password(password);
        }
        proxy.build().or(Err(Error::ProxyHost))
    }

    pub fn secrets(self) -> Vec<String> {
        let both = |(user, password)| [BASE64_STANDARD.encode(format!("{user}:{password}")), password];
        self.credentials.into_iter().flat_map(both).collect()
    }
}

/// By the JVM's properties as they are now. An IPv6 `host` has its brackets.
pub fn of_jvm(host: &str, is_secure: bool) -> Option<Proxy> {
    let properties = jvm::properties(&PROPERTIES);
    proxy_for(host, is_secure, |name| properties.get(name).map(String::as_str))
}

/// Follows the JDK's networking properties, in which an HTTP proxy wins over SOCKS.
fn proxy_for<'a>(host: &str, is_secure: bool, property: impl Fn(&str) -> Option<&'a str>) -> Option<Proxy> {
    let value = |name: &str| property(name).map(str::trim).filter(|value| !value.is_empty());
    let port = |name: &str, default| value(name).and_then(|port| port.parse().ok()).unwrap_or(default);
    let credentials = |user: &str, password: &str| {
        Some((value(user)?.to_owned(), value(password).unwrap_or_default().to_owned()))
    };
    let (scheme, default_port) = if is_secure { ("https", 443) } else { ("http", 80) };
    let own = |name: &str| format!("{scheme}.{name}");
    let http = || {
        Some(Proxy {
            protocol: ProxyProtocol::Http,
            host: value(&own("proxyHost"))?.to_owned(),
            port: port(&own("proxyPort"), default_port),
            credentials: credentials(&own("proxyUser"), &own("proxyPassword")),
        })
    };
    let socks = || {
        let is_listed = |list| is_exception(host, Some(list));
        Some(Proxy {
            // With version 5 the proxy looks up the name, as the JVM may have no DNS of its own.
            protocol: if value("socksProxyVersion") == Some("4") {
                ProxyProtocol::Socks4
            } else {
                ProxyProtocol::Socks5h
            },
            host: value("socksProxyHost")
                .filter(|_| !property("socksNonProxyHosts").is_some_and(is_listed))?
                .to_owned(),
            port: port("socksProxyPort", 1080),
            credentials: credentials("java.net.socks.username", "java.net.socks.password"),
        })
    };
    http().or_else(socks).filter(|_| !is_exception(host, property("http.nonProxyHosts")))
}

/// Loopback is one too, unless the list is empty.
fn is_exception(host: &str, listed: Option<&str>) -> bool {
    let host = host.to_lowercase();
    let matches = |pattern: &str| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(_), Some(_)) => host.contains(pattern.trim_matches('*')),
        (Some(suffix), None) => host.ends_with(suffix),
        (None, Some(prefix)) => host.starts_with(prefix),
        (None, None) => host == pattern,
    };
    let patterns = format!("{}|{DEFAULT_NON_PROXY_HOSTS}", listed.unwrap_or_default()).to_lowercase();
    listed != Some("") && patterns.split('|').map(str::trim).any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_chosen_as_the_jdk_does() {
        let chosen = |host, is_secure, exceptions: Option<&'static str>| {
            let property = |name: &str| match name {
                "http.proxyHost" => Some("plain"),
                "http.proxyPort" => Some("3128"),
                "https.proxyHost" => Some("secure"),
                "http.nonProxyHosts" => exceptions,
                _ => None,
            };
            proxy_for(host, is_secure, property).map(|proxy| format!("{}:{}", proxy.host, proxy.port))
        };
        assert_eq!(chosen("a.example", false, None).as_deref(), Some("plain:3128"));
        assert_eq!(chosen("a.example", true, None).as_deref(), Some("secure:443"));
        assert_eq!(chosen("A.example", true, Some("x|*.EXAMPLE")), None);
        assert_eq!(chosen("127.0.0.1", false, Some("x")), None);
        assert_eq!(chosen("127.0.0.1", false, Some("")).as_deref(), Some("plain:3128"));
    }

    #[test]
    fn socks_serves_where_no_http_proxy_does() {
        let property = |name: &str| match name {
            "https.proxyHost" => Some("secure"),
            "socksProxyHost" => Some("socks"),
            "socksNonProxyHosts" => Some("*.inside"),
            _ => None,
        };
        let chosen =
            |host, is_secure| proxy_for(host, is_secure, property).map(|proxy| (proxy.protocol, proxy.port));
        assert_eq!(chosen("a.example", false), Some((ProxyProtocol::Socks5h, 1080)));
        assert_eq!(chosen("a.example", true), Some((ProxyProtocol::Http, 443)));
        assert_eq!([chosen("a.inside", false), chosen("localhost", false)], [None, None]);
    }
}
