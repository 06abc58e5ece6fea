//! What a JFR recording says about the machine and the JVM.

use std::ffi::CString;

use pyrite_formats::model::{Environment, Setting};
use pyrite_options::{Arguments, Jfr};

use super::VERSION;
use crate::hotspot::vm::Vm;
use crate::native::{Libraries, Library};

pub fn describe(arguments: &Arguments) -> Environment {
    let wants = |part: u32| arguments.jfr.options & part == 0;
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
        environment.os_version = crate::os::description();
        environment.cpu_name = std::env::consts::ARCH.to_owned();
        environment.hardware_threads =
            std::thread::available_parallelism().map_or(0, |count| count.get() as u32);
        environment.pid = std::process::id().into();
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
                (environment.jvm_name, environment.jvm_version, environment.java_arguments) =
                    (name, version, command);
            }
            if wants(Jfr::NO_PROPERTIES) {
                let names = vm.jvmti.property_names().into_iter().filter(|name| !is_secret(name));
                environment.system_properties = names
                    .filter_map(|name| Some((property(&name)?, name)))
                    .map(|(value, name)| (name, value))
                    .collect();
            }
        });
    }
    environment
}

/// Recordings get passed around, so properties that look like credentials are left out.
fn is_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["password", "passwd", "secret", "token", "credential", "key", "pyroscope"]
        .iter()
        .any(|word| name.contains(word))
}
