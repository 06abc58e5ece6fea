//! What a recording knows besides its samples: the process, its CPU time and its collections.

mod gauges;
mod meter;
mod pauses;

use std::sync::OnceLock;

use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;
use pyrite_formats::model::Process;

pub use gauges::Gauges;
pub use meter::Meter;
pub use pauses::Pauses;

/// The application and the JDK.
static JAVA: OnceLock<(String, String)> = OnceLock::new();

/// Called as a recording starts, since its report may be made where the JVM cannot be asked.
pub fn learn_of_jvm() {
    let Some(vm) = Vm::get().filter(|_| JAVA.get().is_none()) else { return };
    vm.with_jni(|_| {
        let property = |name| vm.jvmti.property(name).unwrap_or_default();
        // That of JDK 8 is HotSpot's own number, as in 25.472-b08.
        let version = property(c"java.vm.version");
        let update = version.strip_prefix("25.").filter(|_| vm.feature_release == 8);
        let jdk = update.map_or(version.clone(), |update| format!("8u{update}"));
        _ = JAVA.set((Process::application_of(&property(c"sun.java.command")), jdk));
    });
}

pub fn process() -> Process {
    let program =
        || Some((std::env::current_exe().ok()?.file_name()?.to_string_lossy().into_owned(), String::new()));
    let (application, jdk) = JAVA.get().cloned().or_else(program).unwrap_or_default();
    let cores = std::thread::available_parallelism().map_or(0, |count| count.get() as u32);
    Process { application, pid: std::process::id().into(), host: os::host_name(), jdk, cores }
}
