//! A network with nothing but loopback, for other people's agents.

use std::{io, panic, thread};

/// Runs `work`, and so all that it starts, in a network namespace of its own. That needs root on Linux.
pub fn with_only_loopback<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let explain = |error| {
        io::Error::other(format!(
            "other people's agents run only in a network namespace, and none can be made here ({error}). Run this as root"
        ))
    };
    let isolated = || keep_only_loopback().map_err(explain).map(|()| work());
    // A test's skips and failures go by its thread's name.
    let builder = thread::Builder::new().name(thread::current().name().unwrap_or_default().to_owned());
    thread::scope(|scope| {
        builder.spawn_scoped(scope, isolated)?.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

#[cfg(target_os = "linux")]
fn keep_only_loopback() -> io::Result<()> {
    let check = |result: libc::c_int| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
    // SAFETY: the request is plain data, and outlives the call that reads it.
    unsafe {
        check(libc::unshare(libc::CLONE_NEWNET))?;
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        let socket = check(libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0))?;
        check(libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &raw const request))?;
        libc::close(socket);
    }
    let routes = std::fs::read_to_string("/proc/thread-self/net/route")?;
    assert!(routes.lines().count() <= 1, "the namespace has a way out:\n{routes}");
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn keep_only_loopback() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
