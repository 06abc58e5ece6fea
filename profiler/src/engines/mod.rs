//! When to take a sample. Each engine has a folder, and one static for what its handlers and callbacks share.

mod alloc;
mod cpu;
mod lock;
mod methods;
mod wall;

cfg_select! {
    target_os = "linux" => {
        mod native_lock;
        mod native_memory;

        fn native() -> Vec<Box<dyn SharedEngine>> {
            vec![shared::<native_memory::NativeMemory>(), shared::<native_lock::NativeLocks>()]
        }
    }
    _ => {
        fn native() -> Vec<Box<dyn SharedEngine>> {
            Vec::new()
        }
    }
}

pub use alloc::prepare_first_thread;
use pyrite_core::os::FEATURES;

use crate::sampling::{SharedEngine, shared};

/// In the order of a recording's series, of which a format with one event takes the first.
pub fn all() -> Vec<Box<dyn SharedEngine>> {
    let everywhere = [
        shared::<methods::Methods>(),
        shared::<cpu::Clock>(),
        shared::<cpu::Counter>(),
        shared::<wall::Wall>(),
        shared::<alloc::Allocations>(),
        shared::<lock::Holders>(),
        shared::<lock::Locks>(),
    ];
    everywhere.into_iter().chain(native()).collect()
}

/// The answer to `list`.
pub fn list_events() -> String {
    let mut text = "Basic events:\n".to_owned();
    let is_offered = |event: &&str| match *event {
        "nativemem" | "nativelock" => FEATURES.has_import_hooks,
        "ctimer" => FEATURES.has_cpu_timers,
        _ => true,
    };
    let basic = ["cpu", "alloc", "nativemem", "lock", "nativelock", "wall", "itimer", "ctimer"];
    basic.into_iter().filter(is_offered).for_each(|event| text += &format!("  {event}\n"));
    text += "Java method calls:\n  ClassName.methodName\n";
    let perf_events = cpu::perf_events();
    if !perf_events.is_empty() {
        text += "Perf events:\n";
        perf_events.iter().for_each(|event| text += &format!("  {event}\n"));
    }
    text
}
