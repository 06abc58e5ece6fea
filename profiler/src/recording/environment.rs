//! What a JFR recording says about the machine and the JVM.

use std::ffi::CString;

use pyrite_core::hotspot::vm::Vm;
use pyrite_core::native::{Libraries, Library};
use pyrite_formats::jfr::process_settings;
use pyrite_formats::model::{Environment, Setting};
use pyrite_options::{Arguments, Jfr};

use super::VERSION;
use crate::telemetry;

pub fn describe(arguments: &Arguments) -> Environment {
    let wants = |part: u32| arguments.jfr.options & part == 0;
    let keeps_all = arguments.jfr.sensitive;
    let setting = |(name, value): (&str, String)| Setting { event: None, name: name.to_owned(), value };
    let settings = [
        ("version", VERSION.to_owned()),
        ("jstackdepth", arguments.depth.limit.to_string()),
        ("clock", "monotonic".to_owned()),
    ];
    let mut environment = Environment {
        recorder: format!("async-profiler {VERSION}"),
        settings: settings.map(setting).into(),
        ..Environment::default()
    };
    if wants(Jfr::NO_SYSTEM_INFO) {
        environment.os_version = pyrite_core::os::description();
        environment.cpu_name = std::env::consts::ARCH.to_owned();
        environment.hardware_threads =
            std::thread::available_parallelism().map_or(0, |count| count.get() as u32);
        environment.pid = std::process::id().into();
        environment.settings.extend(process_settings(&telemetry::process()));
    }
    if wants(Jfr::NO_LIBRARIES) {
        let describe = |library: Library| {
            (library.path.to_string_lossy().into_owned(), library.header.0, library.code.end.0)
        };
        environment.native_libraries = Libraries::lock().loaded().into_iter().map(describe).collect();
    }
    if let Some(vm) = Vm::get() {
        vm.with_jni(|_| {
            let property = |name: &str| vm.jvmti.property(&CString::new(name).ok()?);
            if wants(Jfr::NO_SYSTEM_INFO) {
                let [name, version, command] = ["java.vm.name", "java.vm.version", "sun.java.command"]
                    .map(|name| property(name).unwrap_or_default());
                let command = if keeps_all { command } else { program_of(&command).to_owned() };
                (environment.jvm_name, environment.jvm_version, environment.java_arguments) =
                    (name, version, command);
            }
            if wants(Jfr::NO_PROPERTIES) {
                let names = vm.jvmti.property_names().into_iter();
                environment.system_properties = names
                    .filter(|name| keeps_all || HARMLESS_PROPERTIES.contains(&name.as_str()))
                    .filter_map(|name| Some((property(&name)?, name)))
                    .map(|(value, name)| (name, value))
                    .collect();
            }
        });
    }
    environment
}

/// Recordings get passed around, so they hold only properties that describe the JVM and the machine.
#[rustfmt::skip]
const HARMLESS_PROPERTIES: &[&str] = &[
    "file.encoding", "file.separator", "java.class.path", "java.class.version", "java.home", "java.io.tmpdir",
    "java.library.path", "java.runtime.name", "java.runtime.version", "java.specification.name",
    "java.specification.vendor", "java.specification.version", "java.vendor", "java.vendor.version", "java.version",
    "java.version.date", "java.vm.compressedOopsMode", "java.vm.info", "java.vm.name", "java.vm.specification.name",
    "java.vm.specification.vendor", "java.vm.specification.version", "java.vm.vendor", "java.vm.version", "jdk.debug",
    "jdk.module.main", "jdk.module.path", "os.arch", "os.name", "os.version", "sun.arch.data.model",
    "sun.boot.class.path", "sun.boot.library.path", "sun.java.launcher", "sun.jnu.encoding",
    "sun.management.compiler", "user.country", "user.language", "user.timezone",
];

/// The main class or jar, without the application's arguments.
fn program_of(command: &str) -> &str {
    command.split(' ').next().unwrap_or_default()
}
