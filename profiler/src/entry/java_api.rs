//! The native methods of `async-profiler.jar`, and of the copies of its class that other tools carry.

use std::ffi::c_void;

use jni_sys::{JNI_VERSION_1_6, JavaVM};
use pyrite_core::hotspot::jni::{Exception, Jni, Local, Object};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;
use pyrite_core::os::memory::Address;
use pyrite_options::{Action, Arguments, Output, parse};

use super::copies::defer_to_first_copy;
use super::{agent, pyroscope};
use crate::annotations::spans;
use crate::{recording, threads};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Arguments(#[from] pyrite_options::Error),
    #[error("This format is binary, and a String cannot hold it. Add file=, or call dumpOtlp")]
    BinaryText,
    #[error("This method returns the output, so leave file= out")]
    NeedlessFile,
    #[error(transparent)]
    Command(#[from] recording::Error),
    /// From a method that declares no `IOException`.
    #[error(transparent)]
    UncheckedCommand(recording::Error),
    #[error("The Java heap has no room for the profile. Give execute a file= instead")]
    TooLarge,
    #[error(transparent)]
    Jvm(#[from] agent::CannotJoin),
    #[error("Internal error")]
    Panic,
}

impl Error {
    fn exception(&self) -> Exception {
        match self {
            Self::Arguments(_) | Self::BinaryText | Self::NeedlessFile => Exception::IllegalArgument,
            Self::Command(error) if error.is_io() => Exception::Io,
            _ => Exception::IllegalState,
        }
    }
}

/// Binds the methods to the class that is loading the library, whatever its name.
///
/// # Safety
/// Only the JVM calls this.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn JNI_OnLoad(java_vm: *mut JavaVM, reserved: *mut c_void) -> i32 {
    defer_to_first_copy!(c"JNI_OnLoad"(java_vm: *mut JavaVM, reserved: *mut c_void) -> i32);
    os::catch_panic(|| {
        // SAFETY: Java code is running on this thread.
        let vm = unsafe { agent::join(java_vm) }.ok()?;
        vm.with_jni(|jni| {
            if let Some(class) = loading_class(vm, jni) {
                bind(jni, &class);
                pyroscope::bind(jni, &class);
            }
        })
    });
    JNI_VERSION_1_6
}

/// The caller of the newest `load` or `loadLibrary` of `System` or `Runtime`.
fn loading_class<'a>(vm: &Vm, jni: Jni<'a>) -> Option<Local<'a>> {
    let mut methods = vm.jvmti.stack_trace(32).into_iter().map(|frame| frame.method);
    methods.find(|&method| {
        vm.jvmti.describe(jni, method).is_some_and(|found| {
            matches!(&found.class_signature[..], b"Ljava/lang/System;" | b"Ljava/lang/Runtime;")
                && matches!(&found.name[..], b"load" | b"loadLibrary")
        })
    })?;
    vm.jvmti.declaring_class(jni, methods.next()?)
}

fn bind(jni: Jni, class: &Object) {
    let methods = [
        (c"start0", c"(Ljava/lang/String;JZ)V", start as *const ()),
        (c"stop0", c"()V", stop as *const ()),
        (c"execute0", c"(Ljava/lang/String;)Ljava/lang/String;", execute_for_text as *const ()),
        (c"execute1", c"(Ljava/lang/String;)[B", execute_for_bytes as *const ()),
        (c"getSamples", c"()J", samples as *const ()),
        (c"filterThread0", c"(Ljava/lang/Thread;Z)V", filter_thread as *const ()),
    ];
    for (name, descriptor, function) in methods {
        // SAFETY: each function has the type of the method beside it. One that the class lacks is left out.
        unsafe { jni.bind(class, name, descriptor, Address::of(function)) };
    }
}

/// Runs a native method. An error or a panic becomes an exception.
fn answer<T: Default>(jni: Jni, work: impl FnOnce(&Vm) -> Result<T, Error>) -> T {
    // SAFETY: a native method runs on a thread of a JVM that has started.
    let outcome = os::catch_panic(|| work(unsafe { agent::join(jni.java_vm()) }?));
    outcome.unwrap_or(Err(Error::Panic)).unwrap_or_else(|error| {
        jni.throw(error.exception(), &error.to_string());
        T::default()
    })
}

fn run(arguments: &Arguments) -> Result<Vec<u8>, recording::Error> {
    let mut output = Vec::new();
    recording::execute(arguments, Some(&mut output)).map(|()| output)
}

fn run_unchecked(command: &str) -> Result<(), Error> {
    run(&parse(command)?).map(drop).map_err(Error::UncheckedCommand)
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_start0")]
extern "system" fn start(jni: Jni, _: Object, event: Object, interval: i64, reset: u8) {
    answer(jni, |_| {
        // As on asprof's command line, the commas of a PMU descriptor.
        let event = jni.text(&event).replace(',', ":");
        let has_own_key = ["alloc", "lock", "nativemem", "nativelock"].contains(&event.as_str());
        let key = if has_own_key { &event } else { "interval" };
        let interval = if interval == 0 { String::new() } else { format!("{key}={interval}") };
        run_unchecked(&format!("{},event={event},{interval}", if reset == 0 { "resume" } else { "start" }))
    })
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_stop0")]
extern "system" fn stop(jni: Jni, _: Object) {
    answer(jni, |_| run_unchecked("stop"))
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_execute0")]
extern "system" fn execute_for_text<'a>(jni: Jni<'a>, _: Object, command: Object) -> Object<'a> {
    answer(jni, |_| {
        let arguments = parse(&jni.text(&command))?;
        let reports = matches!(arguments.action, Some(Action::Stop | Action::Dump));
        if reports
            && arguments.file.is_none()
            && matches!(arguments.output, Some(Output::Otlp | Output::Pprof))
        {
            return Err(Error::BinaryText);
        }
        let output = run(&arguments)?;
        let is_in_file = output.is_empty() && arguments.file.is_some();
        jni.string(&if is_in_file { "OK".into() } else { String::from_utf8_lossy(&output) })
            .map(Local::into_result)
            .ok_or(Error::TooLarge)
    })
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_execute1")]
extern "system" fn execute_for_bytes<'a>(jni: Jni<'a>, _: Object, command: Object) -> Object<'a> {
    answer(jni, |_| {
        let arguments = parse(&jni.text(&command))?;
        if arguments.file.is_some() {
            return Err(Error::NeedlessFile);
        }
        jni.byte_array(&run(&arguments)?).map(Local::into_result).ok_or(Error::TooLarge)
    })
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_getSamples")]
extern "system" fn samples(jni: Jni, _: Object) -> i64 {
    answer(jni, |_| Ok(recording::sample_count() as i64))
}

#[unsafe(export_name = "Java_one_profiler_AsyncProfiler_filterThread0")]
extern "system" fn filter_thread(jni: Jni, _: Object, thread: Object, is_included: u8) {
    answer(jni, |vm| {
        let tid =
            thread.non_null().map_or(Some(os::threads::current()), |thread| vm.tid_of_live(jni, thread));
        if let Some(tid) = tid {
            threads::filter::set(tid, is_included != 0);
        }
        Ok(())
    })
}

#[unsafe(export_name = "Java_one_profiler_Recording_registerNatives")]
extern "system" fn register_recording(jni: Jni, class: Object) -> i32 {
    defer_to_first_copy!(c"Java_one_profiler_Recording_registerNatives"(jni: Jni, class: Object) -> i32);
    spans::register(jni, class)
}
