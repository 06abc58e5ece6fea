use super::{SIGQUIT_BIT, State, Status, split_at_nuls};
use crate::attach::dir::Dir;
use crate::attach::owner::Owner;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Holds `/proc/PID` open, so that a later process with the same pid is never taken for this one.
pub struct Process {
    pub pid: u32,
    handle: File,
}

pub fn all_pids() -> Vec<u32> {
    numbered_entries(Path::new("/proc"))
}

/// The process that listens on the socket; 0 if it is outside our pid namespace.
pub fn peer_pid(socket: &UnixStream) -> io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: `size` is the size of `peer`.
    let outcome = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut size,
        )
    };
    if outcome == 0 { Ok(peer.pid as u32) } else { Err(io::Error::last_os_error()) }
}

impl Process {
    pub fn open(pid: u32) -> io::Result<Self> {
        Ok(Self { pid, handle: File::open(format!("/proc/{pid}"))? })
    }

    pub fn status(&self) -> io::Result<Status> {
        let text = self.read("status")?;
        let numbers =
            |name| field(&text, name).split_whitespace().filter_map(|number| number.parse::<u32>().ok());
        let has_sigquit = |name| {
            u128::from_str_radix(field(&text, name), 16).is_ok_and(|mask| mask as u64 & SIGQUIT_BIT != 0)
        };
        let pid = numbers("Tgid").next().ok_or(io::ErrorKind::NotFound)?;
        let effective = |name| numbers(name).nth(1).ok_or(io::ErrorKind::InvalidData);
        Ok(Status {
            name: field(&text, "Name").to_owned(),
            state: match field(&text, "State").chars().next() {
                Some('Z' | 'X') => State::Zombie,
                Some('T' | 't') => State::Stopped,
                _ => State::Running,
            },
            pid,
            inner_pid: numbers("NStgid").next_back().or_else(|| self.inner_pid_by_perf_data()).unwrap_or(pid),
            parent: numbers("PPid").next().unwrap_or(0),
            tracer: numbers("TracerPid").next().filter(|&tracer| tracer != 0),
            owner: Owner {
                uid: effective("Uid")?,
                gid: effective("Gid")?,
                groups: numbers("Groups").collect(),
            },
            catches_sigquit: has_sigquit("SigCgt") && !has_sigquit("SigIgn"),
            started: self.started().unwrap_or_default(),
            age: self.age().unwrap_or(Duration::MAX),
        })
    }

    /// Kernels before 4.1 do not tell the inner pid, but a JVM names its counters' file after it.
    fn inner_pid_by_perf_data(&self) -> Option<u32> {
        let maps = self.read("maps").ok()?;
        maps.lines()
            .filter(|line| line.contains("/hsperfdata_"))
            .find_map(|line| line.rsplit('/').next()?.parse().ok())
    }

    /// Since boot.
    fn started(&self) -> Option<Duration> {
        const TICK: Duration = Duration::from_millis(10);
        let ticks: u64 = self.read("stat").ok()?.rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok()?;
        Some(TICK.mul_f64(ticks as f64))
    }

    fn age(&self) -> Option<Duration> {
        let uptime = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
        Some(Duration::try_from_secs_f64(uptime).ok()?.saturating_sub(self.started()?))
    }

    /// A line of `/proc/PID/status`.
    pub fn status_field(&self, name: &str) -> String {
        field(&self.read("status").unwrap_or_default(), name).to_owned()
    }

    /// As the process spells them, deleted ones included.
    pub fn mapped_files(&self) -> io::Result<Vec<PathBuf>> {
        let maps = self.read("maps")?;
        // The kernel prints a chrooted process's paths with the chroot in front.
        let root = fs::read_link(self.entry("root")).unwrap_or_else(|_| "/".into());
        let mut files: Vec<PathBuf> = maps
            .lines()
            .filter_map(|line| Some(Path::new(line[line.find('/')?..].trim_end_matches(" (deleted)"))))
            .map(|path| Path::new("/").join(path.strip_prefix(&root).unwrap_or(path)))
            .collect();
        files.dedup();
        Ok(files)
    }

    pub fn thread_ids(&self) -> Vec<u32> {
        numbered_entries(&self.entry("task"))
    }

    /// What the process calls one of its threads; `None` if it has no such thread.
    pub fn inner_thread_id(&self, id: u32) -> Option<u32> {
        let status = self.read(&format!("task/{id}/status")).ok()?;
        Some(
            field(&status, "NSpid")
                .split_whitespace()
                .next_back()
                .and_then(|inner| inner.parse().ok())
                .unwrap_or(id),
        )
    }

    pub fn thread_names(&self) -> Vec<String> {
        self.thread_ids()
            .iter()
            .filter_map(|id| Some(self.read(&format!("task/{id}/comm")).ok()?.trim().to_owned()))
            .collect()
    }

    pub fn arguments(&self) -> Vec<String> {
        split_at_nuls(&fs::read(self.entry("cmdline")).unwrap_or_default())
    }

    pub fn environment(&self) -> Vec<String> {
        split_at_nuls(&fs::read(self.entry("environ")).unwrap_or_default())
    }

    pub fn root(&self) -> io::Result<Dir> {
        Dir::open(self.entry("root"), "/")
    }

    pub fn working_directory(&self) -> io::Result<PathBuf> {
        let (root, directory) = (fs::read_link(self.entry("root"))?, fs::read_link(self.entry("cwd"))?);
        Ok(Path::new("/").join(directory.strip_prefix(root).unwrap_or(&directory)))
    }

    /// Where HotSpot puts its socket, whatever `java.io.tmpdir` says.
    pub fn temporary_directory(&self) -> PathBuf {
        "/tmp".into()
    }

    /// The namespaces that the process does not share with us.
    pub fn own_namespaces(&self) -> Vec<&'static str> {
        let differs = |kind: &&str| {
            let links = (
                fs::read_link(self.entry(&format!("ns/{kind}"))),
                fs::read_link(format!("/proc/self/ns/{kind}")),
            );
            matches!(links, (Ok(theirs), Ok(ours)) if theirs != ours)
        };
        ["pid", "mnt", "user", "net"].into_iter().filter(differs).collect()
    }

    /// The control file of the frozen cgroup that holds the process.
    pub fn freezer(&self) -> Option<PathBuf> {
        let (groups, mounts) = (self.read("cgroup").ok()?, fs::read_to_string("/proc/self/mounts").ok()?);
        groups.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            let (kind, state, frozen, control) = match controllers {
                "" => ("cgroup2", "cgroup.events", "frozen 1", "cgroup.freeze"),
                _ if controllers.contains("freezer") => {
                    ("cgroup", "freezer.state", "FROZEN", "freezer.state")
                }
                _ => return None,
            };
            mounts.lines().find_map(|mount| {
                let [_, point, found, options, ..] = mount.split(' ').collect::<Vec<_>>()[..] else {
                    return None;
                };
                let directory = PathBuf::from(format!("{point}{group}"));
                let matches = found == kind && options.contains(controllers);
                (matches && fs::read_to_string(directory.join(state)).ok()?.contains(frozen))
                    .then(|| directory.join(control))
            })
        })
    }

    /// What the process's standard output is connected to.
    pub fn standard_output(&self) -> Option<PathBuf> {
        fs::read_link(self.entry("fd/1")).ok()
    }

    pub fn send_sigquit(&self) -> io::Result<()> {
        // SAFETY: the descriptor is open, and the signal's information may be null.
        if unsafe {
            libc::syscall(libc::SYS_pidfd_send_signal, self.handle.as_raw_fd(), libc::SIGQUIT, 0usize, 0)
        } == 0
        {
            return Ok(());
        }
        // Old kernels and seccomp filters lack that call. Then make sure of the pid just before.
        self.status()?;
        // SAFETY: plain numbers.
        if unsafe { libc::kill(self.pid as i32, libc::SIGQUIT) } == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }

    /// A file whose lock lets our tools take turns with this process.
    pub fn lock_file(&self) -> Option<File> {
        File::open(self.entry(".")).ok()
    }

    fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.handle.as_raw_fd()).into()
    }

    fn read(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.entry(name))?).into_owned())
    }
}

fn field<'a>(status: &'a str, name: &str) -> &'a str {
    status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap_or_default().trim()
}

fn numbered_entries(directory: &Path) -> Vec<u32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
