//! Where and how to post reports, from `file=URL` or `otel`, and OpenTelemetry's standard settings.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Address, AddressError, Destination};
use crate::percent_decode;

const PROFILES_PATH: &str = "/v1development/profiles";

#[derive(Debug, thiserror::Error)]
pub enum OtelError {
    /// The message does not repeat the address, which may hold a password.
    #[error("The address to post to is not valid ({0}): write http://HOST:PORT or https://HOST/PATH")]
    Address(#[from] AddressError),
    #[error(
        "otel needs a collector's address. Set OTEL_EXPORTER_OTLP_ENDPOINT for the JVM, or give file=URL"
    )]
    NoEndpoint,
    #[error(
        "Pyrite posts by HTTP, and OTEL_EXPORTER_OTLP_PROTOCOL is grpc. Give the collector's HTTP port in file=URL"
    )]
    Grpc,
}

/// Not `Debug`, since it holds secrets.
pub struct Export {
    pub destination: Destination,
    /// The path and the query.
    pub target: String,
    /// OTLP's resource attributes.
    pub resource: Vec<(String, String)>,
    pub is_compressed: bool,
    pub warnings: Vec<String>,
}

impl Export {
    /// Without a `url`, the settings must name an endpoint. `setting` looks up a name such as `otel.service.name`.
    pub fn read(url: Option<&str>, setting: impl Fn(&str) -> Option<String>) -> Result<Self, OtelError> {
        let setting =
            |name: &str| setting(name).map(|value| value.trim().to_owned()).filter(|it| !it.is_empty());
        let for_profiles = |name: &str| setting(&format!("otel.exporter.otlp.profiles.{name}"));
        let for_all = |name: &str| setting(&format!("otel.exporter.otlp.{name}"));
        let exporter = |name: &str| for_profiles(name).or_else(|| for_all(name));
        let endpoint = for_profiles("endpoint")
            .or_else(|| Some(format!("{}{PROFILES_PATH}", for_all("endpoint")?.trim_end_matches('/'))));
        let address = match url {
            Some(url) => with_default_path(url)?,
            None if exporter("protocol").as_deref() == Some("grpc") => return Err(OtelError::Grpc),
            None => Address::parse(endpoint.as_deref().ok_or(OtelError::NoEndpoint)?)?,
        };
        let mut export = Self {
            destination: Destination::new(address.server),
            target: address.target,
            resource: resource(setting("otel.resource.attributes"), setting("otel.service.name")),
            is_compressed: exporter("compression").is_some_and(|name| name.eq_ignore_ascii_case("gzip")),
            warnings: Vec::new(),
        };
        let (destination, warnings) = (&mut export.destination, &mut export.warnings);
        let mut ignore =
            |name: &str, why: &str| warnings.push(format!("OTEL_EXPORTER_OTLP_{name} is ignored: {why}"));
        destination.ca_file = exporter("certificate");
        match exporter("timeout").map(|text| timeout(&text)) {
            Some(Some(timeout)) => destination.timeout = timeout,
            Some(None) => ignore("TIMEOUT", "it must be milliseconds, such as 10000"),
            None => {}
        }
        if exporter("client.certificate").is_some() {
            ignore("CLIENT_CERTIFICATE", "Pyrite shows no certificate. Post to a collector nearby");
        }
        // Headers hold the credentials of the endpoint that they were set for.
        let is_same_server =
            |endpoint: &String| Address::parse(endpoint).is_ok_and(|it| it.server == destination.server);
        let is_for_this_server = endpoint.as_ref().is_none_or(is_same_server);
        match exporter("headers") {
            Some(headers) if is_for_this_server => {
                for (name, value) in pairs(&headers) {
                    if let Err(wanted) = destination.add_header(&name, &value) {
                        ignore("HEADERS", &format!("each must be {wanted}"));
                    }
                }
            }
            Some(_) => ignore("HEADERS", "it is for the server of OTEL_EXPORTER_OTLP_ENDPOINT"),
            None => {}
        }
        if let Some(credentials) = address.credentials {
            destination.add_basic_auth(&credentials);
        }
        Ok(export)
    }
}

/// A lone slash is a path.
fn with_default_path(url: &str) -> Result<Address, AddressError> {
    let address = Address::parse(url)?;
    let has_path = address.target != "/" || url.trim_end().ends_with('/');
    Ok(if has_path { address } else { Address { target: PROFILES_PATH.to_owned(), ..address } })
}

fn resource(attributes: Option<String>, service: Option<String>) -> Vec<(String, String)> {
    let mut all = BTreeMap::from([("service.name".to_owned(), "unknown_service:java".to_owned())]);
    all.extend(pairs(&attributes.unwrap_or_default()));
    all.extend(service.map(|name| ("service.name".to_owned(), name)));
    all.into_iter().collect()
}

/// Reads `key=value,key2=value2`, whose values are percent-encoded.
fn pairs(list: &str) -> impl Iterator<Item = (String, String)> {
    let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (key.trim().to_owned(), percent_decode(value.trim())))
}

/// Java's SDK also takes a unit.
fn timeout(text: &str) -> Option<Duration> {
    text.parse()
        .map(Duration::from_millis)
        .ok()
        .or_else(|| crate::parse_duration(text))
        .filter(|it| !it.is_zero())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: Option<&str>, settings: &[(&str, &str)]) -> Result<Export, OtelError> {
        let find = |name: &str| settings.iter().find(|(end, _)| name == format!("otel.{end}"));
        Export::read(url, |name| find(name).map(|(_, value)| (*value).to_owned()))
    }

    #[test]
    fn the_path_is_added_only_to_a_base() {
        let target = |url, settings| read(url, settings).unwrap().target;
        assert_eq!(target(Some("http://h:1"), &[]), PROFILES_PATH);
        assert_eq!(target(Some("http://h:1/"), &[]), "/");
        assert_eq!(target(Some("http://h/a?b=c"), &[]), "/a?b=c");
        assert_eq!(
            target(None, &[("exporter.otlp.endpoint", "http://h/base/")]),
            "/base/v1development/profiles"
        );
        assert_eq!(target(None, &[("exporter.otlp.profiles.endpoint", "http://h/own")]), "/own");
        assert!(matches!(read(None, &[]), Err(OtelError::NoEndpoint)));
    }

    #[test]
    fn headers_go_only_to_the_server_that_they_were_set_for() {
        let settings =
            [("exporter.otlp.endpoint", "https://vendor"), ("exporter.otlp.headers", "Api-Key=a%20b")];
        assert_eq!(read(None, &settings).unwrap().destination.headers["api-key"], "a b");
        assert!(read(Some("https://other"), &settings).unwrap().destination.headers.is_empty());
        assert_eq!(read(Some("https://other"), &settings[1..]).unwrap().destination.headers.len(), 1);
    }

    #[test]
    fn the_service_name_wins_over_the_attributes() {
        let settings = [("resource.attributes", "service.name=a, env=x%2Cy"), ("service.name", "b")];
        let resource = |settings| read(Some("http://h"), settings).unwrap().resource;
        let pair = |key: &str, value: &str| (key.to_owned(), value.to_owned());
        assert_eq!(resource(&settings), [pair("env", "x,y"), pair("service.name", "b")]);
        assert_eq!(resource(&settings[..1])[1], pair("service.name", "a"));
    }
}
