//! Acting as the user who runs the target.
//!
//! Only the effective ids change. That drops root's capabilities for the time, while our real id
//! keeps that user from tracing or signalling us. The tools have one thread.

use crate::failure::{Failure, Result};
use std::ffi::CStr;
use std::io;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

impl Owner {
    pub fn caller() -> Self {
        // SAFETY: the buffer has room for the number of groups that is passed.
        unsafe {
            let mut groups = vec![0; libc::getgroups(0, std::ptr::null_mut()).max(0) as usize];
            let count = libc::getgroups(groups.len() as _, groups.as_mut_ptr());
            groups.truncate(count.max(0) as usize);
            Self { uid: libc::geteuid(), gid: libc::getegid(), groups }
        }
    }

    /// Runs `step` with this owner's ids.
    pub fn act<T>(&self, step: impl FnOnce() -> T) -> Result<T> {
        let caller = Self::caller();
        if (caller.uid, caller.gid) == (self.uid, self.gid) {
            return Ok(step());
        }
        let _restore = Restore(&caller);
        // SAFETY: the list holds as many groups as is passed; the other calls take plain numbers.
        let changed = unsafe {
            // This fails only where groups are fixed, or where the next calls fail too.
            libc::setgroups(self.groups.len() as _, self.groups.as_ptr());
            libc::setegid(self.gid) == 0 && libc::seteuid(self.uid) == 0
        };
        if changed { Ok(step()) } else { Err(self.refusal(&caller, &io::Error::last_os_error())) }
    }

    /// Runs `step` as the caller and, if that is denied, as this owner. Root in a container
    /// usually may change its ids, but may not look into another user's process.
    pub fn with_either_rights<T>(&self, step: impl Fn() -> io::Result<T>) -> io::Result<T> {
        match step() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                self.act(step).unwrap_or(Err(error))
            }
            outcome => outcome,
        }
    }

    pub fn user_name(&self) -> String {
        // SAFETY: the result is null or a record that lasts until the next call, and we copy it.
        let name = unsafe { libc::getpwuid(self.uid).as_ref().map(|user| CStr::from_ptr(user.pw_name)) };
        name.map_or_else(|| format!("uid {}", self.uid), |name| name.to_string_lossy().into_owned())
    }

    fn refusal(&self, caller: &Self, error: &io::Error) -> Failure {
        let Self { uid, gid, .. } = self;
        let cure = if caller.uid == 0 {
            "This root may not change its ids: add the capabilities SETUID and SETGID, or run as the JVM's user."
                .to_owned()
        } else {
            format!("Run the same command under sudo, or under: sudo -u '#{uid}' -g '#{gid}'")
        };
        Failure::new(
            format!(
                "Failed to change credentials to match the target process: {error}. It runs as uid {uid}, \
                 gid {gid}, and you are uid {}, gid {}; a JVM needs both to match",
                caller.uid, caller.gid
            ),
            cure,
        )
    }
}

struct Restore<'a>(&'a Owner);

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        // SAFETY: as in `act`. The user comes first, as it gives the right to change the rest.
        let restored = unsafe {
            let restored = libc::seteuid(self.0.uid) == 0 && libc::setegid(self.0.gid) == 0;
            libc::setgroups(self.0.groups.len() as _, self.0.groups.as_ptr());
            restored
        };
        assert!(restored, "could not return to our own ids");
    }
}
