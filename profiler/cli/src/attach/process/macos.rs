use super::{SIGQUIT_BIT, State, Status, split_at_nuls};
use crate::attach::dir::Dir;
use crate::attach::owner::Owner;
use libc::c_int;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

// From <sys/proc_info.h> and <sys/proc.h>; the libc crate lacks them. Both CPUs agree.
const PROC_PIDLISTTHREADS: c_int = 6;
const PROC_PIDREGIONPATHINFO: c_int = 8;
const KINFO_PROC_SIZE: usize = 648;
const P_SIGIGNORE_OFFSET: usize = 232;
const P_SIGCATCH_OFFSET: usize = 236;

#[repr(C)]
struct RegionWithPath {
    _counters: [u32; 20],
    address: u64,
    size: u64,
    _vnode: [u64; 19],
    path: [libc::c_char; 1024],
}

/// Remembers the start time, so that a later process with the same pid is not taken for this one.
pub struct Process {
    pub pid: u32,
    started: Duration,
}

pub fn all_pids() -> Vec<u32> {
    let mut pids = vec![0u32; 1 << 17];
    // SAFETY: the size is the buffer's.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int) };
    pids.truncate(count.max(0) as usize);
    pids
}

/// The process that listens on the socket.
pub fn peer_pid(socket: &UnixStream) -> io::Result<u32> {
    let mut pid = 0u32;
    let mut size = size_of_val(&pid) as libc::socklen_t;
    // SAFETY: `size` is the size of `pid`.
    let outcome = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_LOCAL,
            libc::LOCAL_PEERPID,
            (&raw mut pid).cast(),
            &mut size,
        )
    };
    if outcome == 0 { Ok(pid) } else { Err(io::Error::last_os_error()) }
}

impl Process {
    pub fn open(pid: u32) -> io::Result<Self> {
        Ok(Self { pid, started: start_time(&bsd_info(pid)?) })
    }

    pub fn status(&self) -> io::Result<Status> {
        let info = bsd_info(self.pid)?;
        if start_time(&info) != self.started {
            return Err(io::ErrorKind::NotFound.into());
        }
        let record = sysctl(
            &mut [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, self.pid as c_int],
            KINFO_PROC_SIZE,
        )?;
        let has_sigquit =
            |offset: usize| record.get(offset).is_some_and(|&low| u64::from(low) & SIGQUIT_BIT != 0);
        Ok(Status {
            name: text(&info.pbi_comm),
            state: match info.pbi_status {
                libc::SZOMB => State::Zombie,
                libc::SSTOP => State::Stopped,
                _ => State::Running,
            },
            pid: self.pid,
            inner_pid: self.pid,
            parent: info.pbi_ppid,
            tracer: None,
            owner: Owner { uid: info.pbi_uid, gid: info.pbi_gid, groups: vec![info.pbi_gid] },
            catches_sigquit: has_sigquit(P_SIGCATCH_OFFSET) && !has_sigquit(P_SIGIGNORE_OFFSET),
            started: self.started,
            age: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(self.started),
        })
    }

    pub fn mapped_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        let mut address = 0;
        loop {
            // SAFETY: the type is this flavour's, and holds only integers.
            match unsafe { info::<RegionWithPath>(self.pid, PROC_PIDREGIONPATHINFO, address) } {
                Ok(region) if region.address.saturating_add(region.size) > address => {
                    address = region.address.saturating_add(region.size);
                    files.extend(Some(text(&region.path)).filter(|path| !path.is_empty()).map(PathBuf::from));
                }
                Err(error) if address == 0 => return Err(error),
                _ => break,
            }
        }
        files.dedup();
        Ok(files)
    }

    pub fn thread_names(&self) -> Vec<String> {
        let mut handles = vec![0u64; 1 << 14];
        let capacity = size_of_val(&handles[..]) as c_int;
        // SAFETY: the size is the buffer's.
        let size = unsafe {
            libc::proc_pidinfo(
                self.pid as c_int,
                PROC_PIDLISTTHREADS,
                0,
                handles.as_mut_ptr().cast(),
                capacity,
            )
        };
        handles.truncate(size.max(0) as usize / size_of::<u64>());
        let name = |&handle: &u64| {
            // SAFETY: the type is this flavour's, and holds only integers.
            let thread = unsafe { info::<libc::proc_threadinfo>(self.pid, libc::PROC_PIDTHREADINFO, handle) };
            Some(text(&thread.ok()?.pth_name).trim_start_matches("Java: ").to_owned())
        };
        handles.iter().filter_map(name).collect()
    }

    pub fn arguments(&self) -> Vec<String> {
        self.arguments_and_environment().unwrap_or_default().0
    }

    pub fn environment(&self) -> Vec<String> {
        self.arguments_and_environment().unwrap_or_default().1
    }

    /// The block holds the argument count, the executable, padding, arguments and variables.
    fn arguments_and_environment(&self) -> Option<(Vec<String>, Vec<String>)> {
        let block = sysctl(&mut [libc::CTL_KERN, libc::KERN_PROCARGS2, self.pid as c_int], 1 << 18).ok()?;
        let (count, strings) = block.split_first_chunk()?;
        let mut words = split_at_nuls(strings).into_iter().skip(1).skip_while(String::is_empty);
        let arguments = words.by_ref().take(u32::from_ne_bytes(*count) as usize).collect();
        Some((arguments, words.collect()))
    }

    pub fn root(&self) -> io::Result<Dir> {
        Dir::open("/", "/")
    }

    pub fn working_directory(&self) -> io::Result<PathBuf> {
        // SAFETY: the type is this flavour's, and holds only integers.
        let paths = unsafe { info::<libc::proc_vnodepathinfo>(self.pid, libc::PROC_PIDVNODEPATHINFO, 0)? };
        Ok(text(paths.pvi_cdir.vip_path.as_flattened()).into())
    }

    /// The directory is per user, so call this with the owner's ids.
    pub fn temporary_directory(&self) -> PathBuf {
        let mut path = [0; 1024];
        // SAFETY: the size is the buffer's.
        let length = unsafe { libc::confstr(libc::_CS_DARWIN_USER_TEMP_DIR, path.as_mut_ptr(), path.len()) };
        if length == 0 { "/tmp".into() } else { text(&path).into() }
    }

    pub fn own_namespaces(&self) -> Vec<&'static str> {
        Vec::new()
    }

    pub fn freezer(&self) -> Option<PathBuf> {
        None
    }

    pub fn standard_output(&self) -> Option<PathBuf> {
        None
    }

    pub fn send_sigquit(&self) -> io::Result<()> {
        self.status()?;
        // SAFETY: plain numbers.
        if unsafe { libc::kill(self.pid as i32, libc::SIGQUIT) } == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }

    /// Nothing stands for a process here, and no library is copied in, so turns are not taken.
    pub fn lock_file(&self) -> Option<File> {
        None
    }
}

fn bsd_info(pid: u32) -> io::Result<libc::proc_bsdinfo> {
    // SAFETY: the type is this flavour's, and holds only integers.
    unsafe { info(pid, libc::PROC_PIDTBSDINFO, 0) }
}

fn start_time(info: &libc::proc_bsdinfo) -> Duration {
    Duration::from_secs(info.pbi_start_tvsec) + Duration::from_micros(info.pbi_start_tvusec)
}

/// # Safety
/// Any bytes must be a valid `T`.
unsafe fn info<T>(pid: u32, flavour: c_int, argument: u64) -> io::Result<T> {
    // SAFETY: the size is the value's, and the caller vouches for the rest.
    unsafe {
        let mut value: T = std::mem::zeroed();
        let size = libc::proc_pidinfo(
            pid as c_int,
            flavour,
            argument,
            (&raw mut value).cast(),
            size_of::<T>() as c_int,
        );
        if size > 0 { Ok(value) } else { Err(io::Error::last_os_error()) }
    }
}

fn sysctl(name: &mut [c_int], capacity: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; capacity];
    let mut size = capacity;
    // SAFETY: both lengths are their buffers'.
    let outcome = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            name.len() as u32,
            bytes.as_mut_ptr().cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };
    bytes.truncate(size);
    if outcome == 0 { Ok(bytes) } else { Err(io::Error::last_os_error()) }
}

fn text(characters: &[libc::c_char]) -> String {
    let bytes: Vec<u8> = characters.iter().map(|&byte| byte as u8).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
