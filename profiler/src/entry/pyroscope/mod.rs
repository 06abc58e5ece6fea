//! The native methods of `pyroscope.jar`, whose `Native.java` describes each.

mod extra;
mod shim;

use std::ffi::CString;
use std::sync::Arc;

use pyrite_core::hotspot::jni::{Exception, Jni, Local, Object};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os::memory::Address;
use pyrite_core::os::{self, clock};
use pyrite_core::store::{Budget, labels};
use pyrite_formats::Profile;
use pyrite_options::Arguments;
use pyrite_options::upload::{label_value, sample_label_name};

use super::agent;
use crate::annotations::contexts;
use crate::push::{self, Push, Snapshot, Span};
use crate::recording::{self, Sink};
use shim::Shim;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Arguments(#[from] pyrite_options::Error),
    #[error(transparent)]
    Recording(#[from] recording::Error),
    #[error(transparent)]
    Push(#[from] push::Error),
    #[error(transparent)]
    Jvm(#[from] agent::CannotJoin),
    #[error("a later copy of the agent, in another class loader, is profiling this JVM")]
    Displaced,
    #[error("the exporter is stopped")]
    Stopped,
    #[error("the Java heap has no room for the profile")]
    TooLarge,
    #[error("internal error")]
    Panic,
}

/// Defines static native methods, in which `'a` is the length of the call. An error or a panic becomes an exception.
macro_rules! natives {
    ($($descriptor:literal fn $java:ident($jni:pat, $class:pat $(, $name:ident: $kind:ty)*) -> $result:ty $body:block)*) => {
        /// Binds the methods to the shim's class, whatever a build has renamed it to. Any other class is left alone.
        pub(super) fn bind(jni: Jni, class: &Object) -> Option<()> {$({
            extern "system" fn native<'a>(jni: Jni<'a>, class: Object $(, $name: $kind)*) -> $result {
                let ($jni, $class) = (jni, class);
                let outcome = os::catch_panic(|| -> Result<$result, Error> { $body });
                outcome.unwrap_or(Err(Error::Panic)).unwrap_or_else(|error| {
                    jni.throw(Exception::IllegalState, &error.to_string());
                    Default::default()
                })
            }
            let name = CString::new(stringify!($java)).ok()?;
            // SAFETY: the function has the type of the descriptor beside it.
            unsafe { jni.bind(class, &name, $descriptor, Address::of(native as *const ())) }?;
        })* Some(()) }
    };
}

natives! {
    c"(Z)V" fn forwardMessages(jni, class, enabled: u8) -> () {
        push::forward_messages(jni, &class, enabled != 0);
        Ok(())
    }

    c"()I" fn utcOffsetSeconds(_, _) -> i32 {
        Ok(clock::local_time().tm_gmtoff as _)
    }

    c"(Ljava/lang/String;Ljava/lang/String;)V" fn startUploading(jni, class, arguments: Object, extra: Object) -> () {
        start(jni, &Shim::of(jni, &class), [&arguments, &extra], |arguments| {
            recording::start_for_jar(arguments, |log, budget| Ok(Sink::uploading(Push::start(arguments, budget, Some(log))?)))
        })
    }

    c"(Ljava/lang/String;Ljava/lang/String;)V" fn startKeeping(jni, class, arguments: Object, extra: Object) -> () {
        let shim = Shim::of(jni, &class);
        start(jni, &shim, [&arguments, &extra], |arguments| {
            let shim = Arc::clone(&shim);
            let take = Box::new(move |window| *os::lock(&shim.window) = Some(window));
            let description = "the jar's exporter".to_owned();
            recording::start_for_jar(arguments, |_, _| Ok(Sink { take, period: None, description }))
        })
    }

    c"()V" fn cutWindow(jni, class) -> () {
        if Shim::of(jni, &class).has_recording() {
            recording::cut_jar_window();
        }
        Ok(())
    }

    c"()V" fn stop(jni, class) -> () {
        if Shim::of(jni, &class).has_recording() {
            recording::stop_for_jar();
        }
        Ok(())
    }

    c"(ZLjava/lang/String;)[[B" fn takeWindow(jni, class, as_jfr: u8, arguments: Object) -> Object<'a> {
        let shim = Shim::of(jni, &class);
        let window = os::lock(&shim.window).take().unwrap_or_default();
        let snapshot = push::snapshot_of(&window, as_jfr != 0, &read(jni, &jni.text(&arguments))?)?;
        shim.remember_snapshot(&snapshot[0], &snapshot[1], window);
        jni.byte_arrays(&snapshot).map(Local::into_result).ok_or(Error::TooLarge)
    }

    c"()V" fn forgetWindows(jni, class) -> () {
        Shim::of(jni, &class).forget_windows();
        Ok(())
    }

    c"(Ljava/lang/String;Ljava/lang/String;)J" fn openUploader(jni, class, arguments: Object, extra: Object) -> i64 {
        let arguments = read(jni, &extra::with_valid(&jni.text(&arguments), &jni.text(&extra)))?;
        let push = Push::start(&arguments, Budget::new(arguments.mem_limit), None)?;
        push::forward_waiting_messages();
        Ok(Shim::of(jni, &class).add_uploader(push))
    }

    c"(J)V" fn uploadWindow(jni, class, handle: i64) -> () {
        let shim = Shim::of(jni, &class);
        let window = os::lock(&shim.window).take().unwrap_or_default();
        shim.with_uploader(handle, |push| push.window(window)).ok_or(Error::Stopped)
    }

    c"(JLjava/lang/String;Ljava/lang/String;[B[BJJ)V"
    fn upload(jni, class, handle: i64, format: Object, event: Object, data: Object, labels: Object, from: i64, until: i64) -> () {
        let nanos = |millis: i64| millis.max(0).saturating_mul(1_000_000) as u64;
        let snapshot = Snapshot {
            format: &jni.text(&format),
            event: &jni.text(&event),
            data: &jni.bytes(&data),
            labels: &jni.bytes(&labels),
            span: Span { from: nanos(from), until: nanos(until) },
        };
        let shim = Shim::of(jni, &class);
        let sent = match shim.window_of_snapshot(snapshot.data, snapshot.labels) {
            Some(window) => shim.with_uploader(handle, |push| push.window(window)).map(Ok),
            None => shim.with_uploader(handle, |push| push.snapshot(&snapshot)),
        };
        Ok(sent.ok_or(Error::Stopped)??)
    }

    c"(J)V" fn closeUploader(jni, class, handle: i64) -> () {
        drop(Shim::of(jni, &class).remove_uploader(handle));
        push::forward_waiting_messages();
        Ok(())
    }

    c"([Ljava/lang/String;)J" fn defineLabels(jni, class, pairs: Object) -> i64 {
        let texts = jni.map_elements(&pairs, |text| Some(jni.text(text)));
        let pairs = texts.as_chunks().0.iter().map(|[key, value]| (sample_label_name(key).to_owned(), label_value(value).to_owned()));
        Ok(Shim::of(jni, &class).define_labels(pairs.collect()).into())
    }

    c"(J)V" fn releaseLabels(jni, class, id: i64) -> () {
        Shim::of(jni, &class).release_labels(id as u32);
        Ok(())
    }

    c"(Ljava/lang/String;)I" fn internConstant(jni, _, text: Object) -> i32 {
        Ok(labels::intern_constant(label_value(&jni.text(&text))) as i32)
    }

    c"()[B" fn dumpLabels(jni, _) -> Object<'a> {
        let profile = Profile { contexts: labels::all(), ..Profile::default() };
        jni.byte_array(&pyrite_formats::jfr::labels_snapshot(&profile)).map(Local::into_result).ok_or(Error::TooLarge)
    }

    c"(ZJ)V" fn setLabels(_, _, is_virtual: u8, id: i64) -> () {
        contexts::update(is_virtual != 0, |tags| tags.labels = id as u32);
        Ok(())
    }

    c"(Ljava/lang/Thread;JJ)V" fn replaceLabels(jni, _, thread: Object, old: i64, new: i64) -> () {
        if let Some(tid) = Vm::get().and_then(|vm| vm.tid_of_live(jni, &thread)) {
            contexts::replace_labels(tid, old as u32, new as u32);
        }
        Ok(())
    }

    c"(ZJI)V" fn setSpan(_, _, is_virtual: u8, id: i64, name: i32) -> () {
        contexts::update(is_virtual != 0, |tags| (tags.span_id, tags.span_name) = (id as u64, name as u32));
        Ok(())
    }

    c"(ZJJ)V" fn setTrace(_, _, is_virtual: u8, high: i64, low: i64) -> () {
        contexts::update(is_virtual != 0, |tags| tags.trace_id = [high as u64, low as u64]);
        Ok(())
    }
}

/// `texts` are the arguments, and those of `AP_EXTRA_ARGUMENTS`.
fn start(
    jni: Jni,
    shim: &Shim,
    texts: [&Object; 2],
    attempt: impl Fn(&Arguments) -> Result<(), recording::Error>,
) -> Result<(), Error> {
    let [arguments, extra] = texts.map(|text| jni.text(text));
    shim.take_recording().ok_or(Error::Displaced)?;
    let ignored = extra::start(&arguments, &extra, |text| Ok::<_, Error>(attempt(&read(jni, text)?)?))?;
    shim.warn_once(ignored);
    Ok(())
}

fn read(jni: Jni, arguments: &str) -> Result<Arguments, Error> {
    // SAFETY: a native method runs on a thread of a JVM that has started.
    unsafe { agent::join(jni.java_vm()) }?;
    Ok(pyrite_options::parse(arguments)?)
}
