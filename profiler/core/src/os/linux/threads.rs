//! The threads of this process, as the kernel sees them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

use super::timer::ThreadClock;
use crate::os::memory::Address;
use crate::os::{Activity, Tid};

/// Safe in a signal handler. glibc and musl make a thread's clock from the id that they keep, with no system call.
pub fn current() -> Tid {
    let mut clock = 0;
    // SAFETY: the thread is alive, and the pointer is to a local. `gettid` has no arguments and cannot fail.
    unsafe {
        match libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) {
            0 if clock < -8 => !(clock >> 3) as Tid,
            _ => libc::syscall(libc::SYS_gettid) as Tid,
        }
    }
}

/// Safe in a signal handler.
pub fn current_cpu() -> Option<u32> {
    // SAFETY: the call has no arguments.
    u32::try_from(unsafe { libc::sched_getcpu() }).ok()
}

/// As `sched_getscheduler` numbers it, which musl leaves out. Safe in a signal handler.
pub fn policy(tid: Tid) -> Option<u32> {
    // SAFETY: the call takes no pointer.
    let policy = u32::try_from(unsafe { libc::syscall(libc::SYS_sched_getscheduler, tid) }).ok()?;
    Some(policy & !(libc::SCHED_RESET_ON_FORK as u32))
}

/// Whether the caller's seccomp filters, if it has any, are known to let [`policy`] return.
pub fn may_ask_policy() -> bool {
    // SAFETY: it makes one system call.
    let survives = || unsafe { super::seccomp::survives(|| _ = policy(0)) };
    super::seccomp::filter_count().is_ok_and(|count| count == 0 || survives().unwrap_or(false))
}

pub fn list() -> io::Result<Vec<Tid>> {
    let entries = fs::read_dir("/proc/self/task")?;
    Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

/// Far quicker than a listing. A folder has two links, and one for each folder in it.
pub fn count() -> Option<usize> {
    usize::try_from(fs::metadata("/proc/self/task").ok()?.nlink()).ok()?.checked_sub(2)
}

pub fn name(tid: Tid) -> Option<String> {
    read_task_file(tid, "comm", |text| Some(text.trim_end_matches('\n').to_owned())).ok()
}

/// `None` once the thread has ended.
pub fn cpu_nanos(tid: Tid) -> Option<u64> {
    ThreadClock::cpu_time(tid).read()
}

/// Looks at a thread without waking it. Fails once it has ended.
pub fn activity(tid: Tid) -> io::Result<Activity> {
    // A process that is not dumpable may not read its own `syscall` files.
    read_task_file(tid, "syscall", parse_syscall).or_else(|_| read_task_file(tid, "stat", parse_stat))
}

/// Wakes the thread if it is blocked. False once it has ended.
pub fn send_signal(tid: Tid, signal: std::ffi::c_int) -> bool {
    // SAFETY: the kernel checks that the thread is one of this process.
    unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), tid, signal) == 0 }
}

/// The line is `running`, or ends with the stack pointer and the pc.
fn parse_syscall(text: &str) -> Option<Activity> {
    if text.starts_with("running") {
        return Some(Activity::Running);
    }
    let mut numbers =
        text.split_whitespace().rev().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let (pc, sp) = (Address(numbers.next()??), Address(numbers.next()??));
    Some(Activity::Blocked { pc, sp, fp: Address::NULL, link: Address::NULL })
}

/// The state follows the name, which may itself hold spaces and brackets.
fn parse_stat(text: &str) -> Option<Activity> {
    Some(match text.rsplit_once(") ")?.1.starts_with('R') {
        true => Activity::Running,
        false => {
            Activity::Blocked { pc: Address::NULL, sp: Address::NULL, fp: Address::NULL, link: Address::NULL }
        }
    })
}

fn read_task_file<T>(tid: Tid, name: &str, parse: impl FnOnce(&str) -> Option<T>) -> io::Result<T> {
    let mut buffer = [0; 256];
    let length = File::open(format!("/proc/self/task/{tid}/{name}"))?.read(&mut buffer)?;
    parse(&String::from_utf8_lossy(&buffer[..length])).ok_or(io::ErrorKind::InvalidData.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_the_kernels_id_of_each_thread() {
        // SAFETY: the call has no arguments.
        let check = || assert_eq!(current(), unsafe { libc::syscall(libc::SYS_gettid) } as Tid);
        check();
        std::thread::spawn(check).join().unwrap();
    }

    #[test]
    fn tells_running_from_blocked() {
        let blocked = Activity::Blocked {
            pc: Address(0x7f10),
            sp: Address(0x7ffc),
            fp: Address::NULL,
            link: Address::NULL,
        };
        assert_eq!(parse_syscall("202 0x1 0x189 0x0 0x0 0x0 0xffffffff 0x7ffc 0x7f10\n"), Some(blocked));
        assert_eq!(parse_syscall("-1 0x7ffc 0x7f10\n"), Some(blocked));
        assert_eq!(parse_syscall("running\n"), Some(Activity::Running));
        assert_eq!(parse_stat("7 (odd) S name) R 1 7"), Some(Activity::Running));
    }
}
