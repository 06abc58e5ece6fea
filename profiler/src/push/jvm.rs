//! The little that uploads ask of Java.

use std::collections::HashMap;
use std::sync::Mutex;

use pyrite_core::hotspot::jni::{Argument, Jni, Object, Weak};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::os;
use pyrite_options::LogLevel;

/// The shim's class, whose `log` method reaches the application's logger. It must not keep its loader alive.
static LOGGER: Mutex<Option<Weak>> = Mutex::new(None);

/// Only the class that began the forwarding can end it.
pub fn forward_messages(jni: Jni, shim: &Object, enabled: bool) {
    let mut logger = os::lock(&LOGGER);
    let is_another = |weak| jni.upgrade(weak).is_some_and(|class| !jni.is_same(&class, shim));
    if enabled || !logger.as_ref().is_some_and(is_another) {
        *logger = enabled.then(|| jni.weak(shim)).flatten();
    }
}

pub fn is_forwarding() -> bool {
    os::lock(&LOGGER).is_some()
}

/// False unless the application has a logger of its own, and it was reached.
pub fn forward_message(level: LogLevel, text: &str) -> bool {
    let level = (level as i32 - LogLevel::Debug as i32).clamp(0, 3);
    let forward = |jni: Jni| {
        let shim = jni.upgrade(os::lock(&LOGGER).as_ref()?)?;
        jni.call_static_void(
            &shim,
            c"log",
            c"(ILjava/lang/String;)V",
            &[Argument::Int(level), jni.string(text)?.argument()],
        )
    };
    is_forwarding() && in_java(forward).is_some()
}

/// The system properties of these names, as they are now.
pub fn properties<'a>(names: &[&'a str]) -> HashMap<&'a str, String> {
    let read = |jni: Jni| {
        let system = jni.class(c"java/lang/System")?;
        let value = |&name: &&'a str| {
            let value = jni.call_static(
                &system,
                c"getProperty",
                c"(Ljava/lang/String;)Ljava/lang/String;",
                &[jni.string(name)?.argument()],
            )?;
            Some((name, jni.text(&value)))
        };
        Some(names.iter().filter_map(value).collect())
    };
    in_java(read).unwrap_or_default()
}

/// The default trust store's certificates. A factory of our own leaves `SSLContext.getDefault` alone.
pub fn trusted_certificates() -> Vec<Vec<u8>> {
    let read = |jni: Jni| {
        let class = jni.class(c"javax/net/ssl/TrustManagerFactory")?;
        let algorithm = jni.call_static(&class, c"getDefaultAlgorithm", c"()Ljava/lang/String;", &[])?;
        let factory = jni.call_static(
            &class,
            c"getInstance",
            c"(Ljava/lang/String;)Ljavax/net/ssl/TrustManagerFactory;",
            &[algorithm.argument()],
        )?;
        jni.call_void(&factory, c"init", c"(Ljava/security/KeyStore;)V", &[Object::NULL.argument()])?;
        let managers = jni.call(&factory, c"getTrustManagers", c"()[Ljavax/net/ssl/TrustManager;", &[])?;
        let issuers = jni.map_elements(&managers, |manager| {
            let issuers =
                jni.call(manager, c"getAcceptedIssuers", c"()[Ljava/security/cert/X509Certificate;", &[])?;
            Some(jni.map_elements(&issuers, |issuer| {
                Some(jni.bytes(&*jni.call(issuer, c"getEncoded", c"()[B", &[])?))
            }))
        });
        Some(issuers.concat())
    };
    in_java(read).unwrap_or_default()
}

fn in_java<T>(work: impl FnOnce(Jni) -> Option<T>) -> Option<T> {
    Vm::get()?.with_jni(work)?
}
