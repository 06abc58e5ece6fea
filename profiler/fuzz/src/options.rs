//! Argument strings, what is parsed out of their values, and the settings of uploads.

use pyrite_core::rewrite::pattern;
use pyrite_options::*;

pub fn seeds() -> Vec<Vec<u8>> {
    let values = ["", "=10ms", "=512k", "=12:30:05", "=a.B.c(I)V:5us", "=%p-%t-%n{3}-%{A}.jfr", "=1-3;7"];
    let items = OPTIONS.iter().flat_map(|spec| values.map(|value| format!("start,{}{value}", spec.key)));
    items.chain(["interval:10,duration:5,dumpRawTraces:/a,summary".into()]).map(String::into_bytes).collect()
}

pub fn parse(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let variable = &|name: &str| Some(name.to_owned());
    let context = PatternContext { pid: 1, time: LocalTime::default(), index: 7, variable };
    assert_eq!(percent_decode(&percent_encode(text)), text);
    assert_eq!(expand_pattern(&escape_pattern(text), &context), text);
    std::hint::black_box((parse_duration(text), parse_size(text), expand_pattern(text, &context)));
    match pyrite_options::parse(text) {
        Err(error) => assert!(!error.to_string().is_empty()),
        Ok(arguments) => {
            for deadline in arguments.timeout.iter().chain(&arguments.loop_every) {
                deadline.remaining(86_399);
            }
            if let Some(Ok(pattern)) = arguments.event.as_deref().map(pattern::Pattern::parse) {
                pattern.fits_class(text);
            }
        }
    }
}

pub fn settings_seeds() -> Vec<Vec<u8>> {
    let settings = "FORMAT=jfr THREAD_NAMES=on UPLOAD_INTERVAL=15s PROFILE_EXPORT_TIMEOUT=1.5m PUSH_QUEUE_BYTES=32m \
        PUSH_QUEUE_CAPACITY=8 INGEST_MAX_TRIES=-1 EXPORT_COMPRESSION_LEVEL_JFR=9 EXPORT_COMPRESSION_LEVEL_LABELS=0 \
        CA_FILE=a LOG_LEVEL=warn LABEL=a=b LABELS=a=b%2C1c=d HTTP_HEADER=A:b AUTH_TOKEN=token TENANT_ID=t \
        BASIC_AUTH_USER=u,pyroscope-set=BASIC_AUTH_PASSWORD=secret";
    let seed =
        |setting| format!("pyroscope=https://u:p%40@h.invalid:1/a,app=a{{k=v}},pyroscope-set={setting}");
    settings.split(' ').map(|setting| seed(setting).into_bytes()).collect()
}

/// Only reads them: nothing connects.
pub fn read_settings(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let Ok(arguments) = pyrite_options::parse(text) else { return };
    let Ok(settings) = upload::Settings::read(&arguments) else { return };
    assert!(
        settings.destination.server.origin.starts_with("http")
            && !settings.destination.server.origin.contains('@')
    );
    assert!(settings.path.bytes().all(|byte| byte.is_ascii_graphic()));
    assert!(!settings.app.is_empty() && settings.labels.len() <= upload::MAX_LABELS);
    // These go unescaped into `app{key=value,...}`.
    let names = settings.labels.iter().flat_map(|(key, value)| [key, value]).chain([&settings.app]);
    names.for_each(|name| assert!(!name.contains(['{', '}', ','])));
    assert!(settings.destination.headers.values().all(|value| !value.as_bytes().contains(&b'\n')));
    settings.destination.redact(text, &[]);
}
