//! Where and how to upload to Pyroscope, from `pyroscope=`, `app=` and `pyroscope-set=`.

mod destination;
mod otel;

use std::collections::BTreeMap;
use std::time::Duration;

pub use destination::{Address, AddressError, Destination, Server};
use destination::{size, tries};
pub use otel::{Export, OtelError};

use crate::settings::*;
use crate::{Arguments, LogLevel};

/// The server allows 30 labels on a series, and adds five of its own.
pub const MAX_LABELS: usize = 25;
const MAX_LABEL_NAME: usize = 1024;
const MAX_LABEL_VALUE: usize = 2048;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The message does not repeat the address, which may hold a password.
    #[error(
        "The Pyroscope server's address is not valid ({0}): write http://HOST:PORT or https://HOST/PATH. In a \
         password, / ? and # are written %2F %3F and %23"
    )]
    Address(#[from] AddressError),
    #[error("Uploads need the application's name: add --app NAME")]
    NoApp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Collapsed,
    Jfr,
    Pprof,
    Otlp,
}

impl Format {
    pub fn parse(name: &str) -> Option<Self> {
        let all = [Self::Collapsed, Self::Jfr, Self::Pprof, Self::Otlp];
        all.into_iter().find(|format| format!("{format:?}").eq_ignore_ascii_case(name))
    }
}

/// Not `Debug`, since it holds secrets.
#[derive(Clone)]
pub struct Settings {
    pub destination: Destination,
    /// What comes before each route, without a trailing slash.
    pub path: String,
    pub app: String,
    pub labels: BTreeMap<String, String>,
    /// `None`: JFR, or collapsed where the server stores the same for it.
    pub format: Option<Format>,
    pub thread_names: bool,
    pub upload_interval: Duration,
    /// 0 is no gzip.
    pub jfr_compression: u32,
    pub labels_compression: u32,
    pub warnings: Vec<String>,
    /// Labels that are added if there is room, and no other has the name.
    default_labels: Vec<String>,
    /// `THREAD_NAMES`, which unlike `threads` may choose the format in the jar.
    thread_names_setting: Option<bool>,
}

impl Settings {
    /// A bad setting is a warning, as profiling can go on without it. A bad address is an error.
    pub fn read(arguments: &Arguments) -> Result<Self, Error> {
        let address = Address::parse(arguments.pyroscope.as_deref().unwrap_or_default())?;
        if address.target.contains('?') {
            return Err(AddressError::Extra.into());
        }
        let app = arguments.app.as_deref().ok_or(Error::NoApp)?;
        let (app, labels) = app.split_once('{').unwrap_or((app, ""));
        let mut settings = Self {
            destination: Destination::new(address.server),
            path: address.target.trim_end_matches('/').to_owned(),
            app: String::new(),
            labels: BTreeMap::new(),
            format: None,
            thread_names: arguments.threads,
            upload_interval: UPLOAD_INTERVAL.default,
            jfr_compression: level(EXPORT_COMPRESSION_LEVEL_JFR.default),
            labels_compression: level(EXPORT_COMPRESSION_LEVEL_LABELS.default),
            warnings: Vec::new(),
            default_labels: Vec::new(),
            thread_names_setting: None,
        };
        settings.app = app_name(app.trim());
        if settings.app != app.trim() {
            let used = &settings.app;
            settings
                .warnings
                .push(format!("A name may hold only letters, digits and _./-, so '{app}' is sent as {used}"));
        }
        let name_labels = ("LABELS".to_owned(), labels.trim_end().trim_end_matches('}').to_owned());
        for (name, value) in [&name_labels].into_iter().chain(&arguments.pyroscope_settings) {
            if let Err(wanted) = settings.apply(name, value.trim()) {
                settings.warnings.push(format!("PYROSCOPE_{name} is ignored: it must be {wanted}"));
            }
        }
        settings.thread_names |= settings.thread_names_setting == Some(true);
        if settings.thread_names_setting.unwrap_or(arguments.threads) {
            settings.format.get_or_insert(Format::Pprof);
        }
        settings.add_default_labels();
        settings.authorize(arguments, address.credentials);
        Ok(settings)
    }

    fn apply(&mut self, name: &str, value: &str) -> Result<(), Expected> {
        match name {
            "FORMAT" => self.format = Some(Format::parse(value).ok_or("collapsed, jfr, pprof or otlp")?),
            "THREAD_NAMES" => {
                self.thread_names_setting =
                    Some(["true", "yes", "on", "1"].contains(&value.to_lowercase().as_str()))
            }
            "UPLOAD_INTERVAL" => self.upload_interval = UPLOAD_INTERVAL.parse(value)?,
            "PROFILE_EXPORT_TIMEOUT" => self.destination.timeout = PROFILE_EXPORT_TIMEOUT.parse(value)?,
            "PUSH_QUEUE_BYTES" => self.destination.queue_bytes = size(value)?,
            "PUSH_QUEUE_CAPACITY" => {
                self.destination.queue_length = PUSH_QUEUE_CAPACITY.parse(value)? as usize
            }
            "INGEST_MAX_TRIES" => self.destination.max_tries = tries(INGEST_MAX_TRIES.parse(value)?),
            "EXPORT_COMPRESSION_LEVEL_JFR" => {
                self.jfr_compression = level(EXPORT_COMPRESSION_LEVEL_JFR.parse(value)?)
            }
            "EXPORT_COMPRESSION_LEVEL_LABELS" => {
                self.labels_compression = level(EXPORT_COMPRESSION_LEVEL_LABELS.parse(value)?)
            }
            "CA_FILE" => self.destination.ca_file = Some(value.to_owned()),
            "LOG_LEVEL" => {
                let levels = [LogLevel::Debug, LogLevel::Info, LogLevel::Warn, LogLevel::Error];
                let level = levels.into_iter().find(|level| format!("{level:?}").eq_ignore_ascii_case(value));
                self.destination.log_level = level.ok_or("debug, info, warn or error")?;
            }
            "LABEL" => self.add_label(value)?,
            "DEFAULT_LABEL" => self.default_labels.push(value.to_owned()),
            "LABELS" => value
                .split(',')
                .filter(|pair| !pair.trim().is_empty())
                .try_for_each(|pair| self.add_label(pair))?,
            "HTTP_HEADER" => {
                let (name, value) = value.split_once(':').ok_or("NAME:VALUE")?;
                self.destination.add_header(name.trim(), value.trim())?;
            }
            "AUTH_TOKEN" | "BASIC_AUTH_USER" | "BASIC_AUTH_PASSWORD" | "TENANT_ID" => {}
            _ => return Err("one of the settings that docs/pyroscope.md lists".into()),
        }
        Ok(())
    }

    fn add_label(&mut self, pair: &str) -> Result<(), &'static str> {
        let (key, value) = pair.split_once('=').ok_or("key=value")?;
        let (key, value) = (key.trim(), value.trim());
        let (sent_key, sent_value) = (label_name(key), static_label_value(value));
        if key.is_empty() || value.is_empty() {
            return Err("key=value");
        } else if self.labels.len() >= MAX_LABELS && !self.labels.contains_key(&sent_key) {
            return Err("one of at most 25 labels");
        } else if (key, value) != (&sent_key, &sent_value) {
            self.warnings.push(format!(
                "The server would refuse the label {key}={value}, so it is sent as {sent_key}={sent_value}"
            ));
        }
        self.labels.insert(sent_key, sent_value);
        Ok(())
    }

    /// Their names have dots, which the servers that need `collapsed` refuse.
    fn add_default_labels(&mut self) {
        if self.format == Some(Format::Collapsed) {
            return;
        }
        for (key, value) in self.default_labels.iter().filter_map(|pair| pair.split_once('=')) {
            if self.labels.len() < MAX_LABELS && !value.is_empty() {
                self.labels.entry(label_name(key)).or_insert_with(|| static_label_value(value));
            }
        }
    }

    /// Basic auth from the settings wins over the address's, and that over a token.
    fn authorize(&mut self, arguments: &Arguments, url_credentials: Option<String>) {
        let setting = |name: &str| {
            let found = arguments.pyroscope_settings.iter().rfind(|(known, _)| known == name);
            found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
        };
        let pair = setting("BASIC_AUTH_USER").zip(setting("BASIC_AUTH_PASSWORD"));
        if pair.is_none() && setting("BASIC_AUTH_USER").or(setting("BASIC_AUTH_PASSWORD")).is_some() {
            self.warnings
                .push("Basic auth is off: it needs both PYROSCOPE_BASIC_AUTH_USER and _PASSWORD".to_owned());
        }
        let token = setting("AUTH_TOKEN").map(|token| format!("Bearer {}", token.trim()));
        for (name, header, value) in [
            ("AUTH_TOKEN", "Authorization", token.as_deref()),
            ("TENANT_ID", "X-Scope-OrgID", setting("TENANT_ID")),
        ] {
            if let Some(Err(wanted)) = value.map(|value| self.destination.add_header(header, value)) {
                self.warnings.push(format!("PYROSCOPE_{name} is ignored: it must be {wanted}"));
            }
        }
        if let Some(credentials) =
            pair.map(|(user, password)| format!("{user}:{password}")).or(url_credentials)
        {
            self.destination.add_basic_auth(&credentials);
        }
    }
}

/// Of gzip.
fn level(setting: i32) -> u32 {
    setting.try_into().unwrap_or(6)
}

fn app_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_./-".contains(c), "_");
    if name.is_empty() { "unknown_service".to_owned() } else { name }
}

/// The `name` parameter allows few characters.
fn label_name(name: &str) -> String {
    let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        name.insert(0, '_');
    }
    name.truncate(MAX_LABEL_NAME);
    name
}

/// The `name` parameter has no escapes.
fn static_label_value(value: &str) -> String {
    label_value(value).replace([',', '}', '{'], "_")
}

/// A sample's label may have any name.
pub fn sample_label_name(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_LABEL_NAME)]
}

pub fn label_value(value: &str) -> &str {
    &value[..value.floor_char_boundary(MAX_LABEL_VALUE)]
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    fn settings(extra: &str) -> Settings {
        Settings::read(&crate::parse(&format!("pyroscope=http://server.invalid,app=a,{extra}")).unwrap())
            .unwrap()
    }

    #[test]
    fn credentials_take_their_order() {
        let sent = |extra: &str| settings(extra).destination.headers["authorization"].clone();
        let token = "pyroscope-set=HTTP_HEADER=Authorization:x,pyroscope-set=AUTH_TOKEN=t0ken";
        assert_eq!(sent(token), "Bearer t0ken");
        assert_eq!(sent(&format!("{token},pyroscope=http://u:p@h")), "Basic dTpw");
        assert_eq!(
            sent("pyroscope=http://u:1%2Fa%2Cb@h"),
            format!("Basic {}", BASE64_STANDARD.encode("u:1/a,b"))
        );
        let basic = "pyroscope-set=BASIC_AUTH_USER=a,pyroscope-set=BASIC_AUTH_PASSWORD=b";
        assert_eq!(sent(&format!("{token},pyroscope=http://u:p@h,{basic}")), "Basic YTpi");
        assert_eq!(settings(token).destination.redact("bad t0ken", &[]), "bad ***");
    }

    #[test]
    fn threads_choose_the_format_unless_the_setting_is_given() {
        let formats =
            ["threads", "threads,pyroscope-set=THREAD_NAMES=false", "pyroscope-set=THREAD_NAMES=on"];
        assert_eq!(
            formats.map(|extra| settings(extra).format),
            [Some(Format::Pprof), None, Some(Format::Pprof)]
        );
    }

    #[test]
    fn default_labels_yield_to_the_users_and_to_old_servers() {
        let defaults = "pyroscope-set=DEFAULT_LABEL=a.b=default,pyroscope-set=DEFAULT_LABEL=c.d=default";
        let values =
            |extra: &str| settings(&format!("{defaults},{extra}")).labels.into_values().collect::<Vec<_>>();
        assert_eq!(values("pyroscope-set=LABEL=a.b=own"), ["own", "default"]);
        assert!(values("pyroscope-set=FORMAT=collapsed").is_empty());
    }

    #[test]
    fn what_the_server_would_refuse_is_mended_and_reported() {
        let settings = settings(
            "app=my app{1st-key=x%2Cb=c},pyroscope-set=LABEL=b=d%2Ce},pyroscope-set=TENANT_ID=a%0D%0AX: y",
        );
        assert_eq!(settings.app, "my_app");
        assert_eq!(
            settings.labels,
            [("_1st_key", "x"), ("b", "d_e_")].map(|(k, v)| (k.to_owned(), v.to_owned())).into()
        );
        assert!(settings.destination.headers.is_empty());
        assert_eq!(settings.warnings.len(), 4);
    }
}
