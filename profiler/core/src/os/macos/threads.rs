//! The threads of this process, as the kernel sees them.

use std::ffi::{CStr, c_int};
use std::io;

use mach2::mach_init::mach_thread_self;
use mach2::mach_port::mach_port_deallocate;
use mach2::traps::mach_task_self;

use crate::os::memory::Address;
use crate::os::{Activity, Tid};

/// Safe in a signal handler, which `pthread_mach_thread_np` is not.
pub fn current() -> Tid {
    // SAFETY: the new reference is returned at once; libpthread's own keeps the name valid.
    unsafe {
        let port = mach_thread_self();
        mach_port_deallocate(mach_task_self(), port);
        port
    }
}

pub fn current_cpu() -> Option<u32> {
    None
}

pub fn policy(_: Tid) -> Option<u32> {
    None
}

pub fn may_ask_policy() -> bool {
    false
}

pub fn list() -> io::Result<Vec<Tid>> {
    let (mut ports, mut count) = (std::ptr::null_mut(), 0);
    // SAFETY: on success the kernel hands us `count` references in a new mapping; all are released.
    unsafe {
        let task = mach_task_self();
        if mach2::task::task_threads(task, &mut ports, &mut count) != 0 {
            return Err(io::Error::other("task_threads failed"));
        }
        let tids = std::slice::from_raw_parts(ports, count as usize).to_vec();
        for &port in &tids {
            mach_port_deallocate(task, port);
        }
        mach2::vm::mach_vm_deallocate(task, ports as u64, size_of_val(tids.as_slice()) as u64);
        Ok(tids)
    }
}

/// macOS has no quicker way than a listing.
pub fn count() -> Option<usize> {
    None
}

pub fn name(tid: Tid) -> Option<String> {
    let bytes = info(tid)?.pth_name.map(|byte| byte as u8);
    let name = CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy();
    Some(name.strip_prefix("Java: ").unwrap_or(&name).to_owned())
}

/// `None` once the thread has ended.
pub fn cpu_nanos(tid: Tid) -> Option<u64> {
    info(tid).map(|info| info.pth_user_time + info.pth_system_time)
}

/// Looks at a thread without waking it. Fails once it has ended.
pub fn activity(tid: Tid) -> io::Result<Activity> {
    read_activity(tid).ok_or(io::ErrorKind::NotFound.into())
}

fn read_activity(tid: Tid) -> Option<Activity> {
    if info(tid)?.pth_run_state == libc::TH_STATE_RUNNING {
        return Some(Activity::Running);
    }
    // The flavour, the state's size in 64-bit words, and where pc, sp, fp and any link register are in it.
    let (flavour, words, [pc, sp, fp], link) = if cfg!(target_arch = "aarch64") {
        (6, 34, [32, 31, 29], Some(30))
    } else {
        (4, 21, [16, 7, 6], None::<usize>)
    };
    let (mut state, mut count) = ([0_u64; 34], words * 2);
    // SAFETY: `count` does not exceed the buffer, in 32-bit units.
    let result =
        unsafe { mach2::thread_act::thread_get_state(tid, flavour, state.as_mut_ptr().cast(), &mut count) };
    (result == 0).then(|| Activity::Blocked {
        pc: Address(state[pc]),
        sp: Address(state[sp]),
        fp: Address(state[fp]),
        link: link.map_or(Address::NULL, |link| Address(state[link])),
    })
}

pub fn send_signal(tid: Tid, signal: c_int) -> bool {
    unsafe extern "C" {
        // The system call under `pthread_kill`, which takes a port and so cannot meet a freed thread.
        fn __pthread_kill(port: Tid, signal: c_int) -> c_int;
    }
    // SAFETY: the kernel checks the port.
    unsafe { __pthread_kill(tid, signal) == 0 }
}

fn info(tid: Tid) -> Option<libc::thread_extended_info> {
    let mut count = libc::THREAD_EXTENDED_INFO_COUNT;
    // SAFETY: the structure is plain data, and `count` is its size.
    unsafe {
        let mut info: libc::thread_extended_info = std::mem::zeroed();
        let flavour = libc::THREAD_EXTENDED_INFO as libc::thread_flavor_t;
        (libc::thread_info(tid, flavour, (&raw mut info).cast(), &mut count) == 0).then_some(info)
    }
}
