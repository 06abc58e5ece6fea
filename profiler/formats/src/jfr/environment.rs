//! The events that describe a recording and its machine.

use super::encoding::{Encode, Records};
use super::schema;
use crate::model::{Environment, Event, Process, Series, Setting};

pub(super) fn write_environment(records: &mut Records, start_nanos: u64, environment: &Environment) {
    const UNLIMITED: u64 = i64::MAX as u64;
    records.event(schema::ACTIVE_RECORDING, 0, |out| {
        out.long(1).string(&environment.recorder).string(&environment.destination);
        out.long(UNLIMITED).long(0).long(start_nanos / 1_000_000).long(UNLIMITED)
    });
    if !environment.os_version.is_empty() {
        records.event(schema::OS_INFORMATION, 0, |out| out.string(&environment.os_version));
    }
    if !environment.cpu_name.is_empty() {
        let threads = environment.hardware_threads.into();
        records.event(schema::CPU_INFORMATION, 0, |out| {
            out.string(&environment.cpu_name)
                .string(&environment.cpu_description)
                .long(1)
                .long(threads)
                .long(threads)
        });
    }
    if !environment.jvm_name.is_empty() {
        records.event(schema::JVM_INFORMATION, 0, |out| {
            out.string(&environment.jvm_name)
                .string(&environment.jvm_version)
                .string(&environment.jvm_arguments);
            out.string(&environment.jvm_flags).string(&environment.java_arguments);
            out.long(environment.jvm_start_millis).long(environment.pid)
        });
    }
    for (key, value) in &environment.system_properties {
        records.event(schema::SYSTEM_PROPERTY, 0, |out| out.string(key).string(value));
    }
    for (path, base, top) in &environment.native_libraries {
        records.event(schema::NATIVE_LIBRARY, 0, |out| out.string(path).long(*base).long(*top));
    }
}

/// Each chunk has these, so that it says by itself what was recorded.
pub fn process_settings(process: &Process) -> impl Iterator<Item = Setting> + use<> {
    let number = |value: u64| if value == 0 { String::new() } else { value.to_string() };
    let all = [
        ("application", process.application.clone()),
        ("pid", number(process.pid)),
        ("host", process.host.clone()),
        ("jdk", process.jdk.clone()),
        ("cores", number(process.cores.into())),
    ];
    let known = all.into_iter().filter(|(_, value)| !value.is_empty());
    known.map(|(name, value)| Setting { event: None, name: name.into(), value })
}

/// Writes the given settings, and those that the series imply. Pyroscope needs `event` before the samples;
/// converters work out totals from `interval` and `wall`. Once some events are `described`, it adds only
/// the settings of the others.
pub(super) fn write_settings(
    records: &mut Records,
    ticks: u64,
    series: &[Series],
    described: &[Event],
    given: &[Setting],
) {
    let implied = implied_settings(series, described);
    let implied = implied.iter().filter(|implied| {
        !given.iter().any(|given| {
            given.name == implied.name && (given.name != "enabled" || given.event == implied.event)
        })
    });
    for setting in implied.chain(given.iter().filter(|_| described.is_empty())) {
        let type_id = setting.event.map_or(schema::ACTIVE_RECORDING, event_type);
        records.event(schema::ACTIVE_SETTING, ticks, |out| {
            out.long(type_id).string(&setting.name).string(&setting.value)
        });
    }
}

fn implied_settings(all: &[Series], described: &[Event]) -> Vec<Setting> {
    const MAIN: [Event; 3] = [Event::Cpu, Event::Counter, Event::MethodCall];
    let new = || all.iter().filter(|series| !described.contains(&series.event));
    let lone_wall = || {
        new().find(|series| series.event == Event::Wall && !MAIN.iter().any(|main| described.contains(main)))
    };
    let main = new().find(|series| MAIN.contains(&series.event)).or_else(lone_wall);
    let mut settings = Vec::new();
    let mut add = |event, name: &str, value: &str| {
        settings.push(Setting { event, name: name.into(), value: value.into() })
    };
    if let Some(series) = main.or(all.first().filter(|_| described.is_empty())) {
        add(None, "event", series.display_name());
        add(None, "engine", &series.engine);
    }
    if let Some(series) = main {
        add(Some(Event::Cpu), "interval", &series.interval.to_string());
    }
    for series in new() {
        add(Some(series.event), "enabled", "true");
        match series.event {
            Event::Cpu | Event::Counter | Event::MethodCall | Event::Free | Event::MethodTrace => {}
            Event::LiveObject => add(Some(Event::Allocation), "live", "true"),
            event => add(Some(event), event.keyword(), &series.interval.to_string()),
        }
    }
    settings
}

fn event_type(event: Event) -> u64 {
    match event {
        Event::Cpu | Event::Counter | Event::MethodCall => schema::EXECUTION_SAMPLE,
        Event::Wall => schema::WALL_CLOCK_SAMPLE,
        Event::Allocation => schema::ALLOCATION_IN_NEW_TLAB,
        Event::LiveObject => schema::LIVE_OBJECT,
        Event::Lock => schema::MONITOR_ENTER,
        Event::Malloc => schema::MALLOC,
        Event::Free => schema::FREE,
        Event::NativeLock => schema::NATIVE_LOCK,
        Event::MethodTrace => schema::METHOD_TRACE,
        Event::LockHolder => schema::LOCK_HOLDER,
    }
}
