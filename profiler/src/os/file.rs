//! Creating files: private, never through a link, and in place only when whole.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Replaces `path` with what `write` produces. On failure an existing file is left as it was.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |file: File| {
        let mut writer = BufWriter::with_capacity(1 << 16, Impatient(file));
        write(&mut writer)?;
        writer.flush()
    };
    if is_stream(path) {
        return fill(open_stream(path)?);
    }
    let partial = partial_name(path);
    match private().create_new(true).open(&partial) {
        Ok(file) => fill(file).and_then(|()| publish(&partial, path)).inspect_err(|_| {
            let _ = fs::remove_file(&partial);
        }),
        // A folder that is not ours may still hold a file that was made for us.
        Err(error) if !path.is_file() => Err(error),
        Err(_) => fill(create(path)?),
    }
}

/// Opens a file that grows as we go, such as a log or a recording, and empties it.
pub fn create(path: &Path) -> io::Result<File> {
    if !is_stream(path) {
        return private().create(true).truncate(true).open(path);
    }
    let file = open_stream(path)?;
    // SAFETY: the descriptor is open, and the call only makes it blocking.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_APPEND) };
    Ok(file)
}

/// Like [`create`], but keeps what the file holds.
pub fn reopen(path: &Path) -> io::Result<File> {
    private().create(true).open(path)
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options
}

fn publish(partial: &Path, path: &Path) -> io::Result<()> {
    // A file that is a mount point, or another user's in a sticky folder, cannot be renamed over.
    fs::rename(partial, path).or_else(|error| {
        let mut destination = create(path).map_err(|_| error)?;
        io::copy(&mut File::open(partial)?, &mut destination)?;
        fs::remove_file(partial)
    })
}

fn partial_name(path: &Path) -> PathBuf {
    path.with_file_name(format!(".pyrite-{}-{:x}.part", std::process::id(), super::clock::monotonic_nanos()))
}

fn is_stream(path: &Path) -> bool {
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|name| path.starts_with(name));
    is_descriptor
        || fs::symlink_metadata(path)
            .is_ok_and(|file| file.file_type().is_char_device() || file.file_type().is_fifo())
}

fn open_stream(path: &Path) -> io::Result<File> {
    // Opening a pipe that has no reader must fail rather than hang the JVM's attach thread.
    OpenOptions::new().append(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Gives up on a pipe whose reader has stalled, since the JVM's exit waits for a report.
struct Impatient(File);

impl Write for Impatient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A writer that is dropped tries once more, so the whole wait is twice this.
        let deadline = Instant::now() + Duration::from_millis(if cfg!(test) { 50 } else { 5000 });
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
            if Instant::now() > deadline {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "its reader has stopped reading"));
            }
            let mut writable = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
            // SAFETY: the pointer is to one entry.
            unsafe { libc::poll(&mut writable, 1, 50) };
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn folder(name: &str) -> PathBuf {
        let folder = std::env::temp_dir().join(format!("pyrite-{name}-{}", std::process::id()));
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    #[test]
    fn a_pipe_that_nobody_reads_is_given_up() {
        let (_reader, writer) = io::pipe().unwrap();
        let path = PathBuf::from(format!("/dev/fd/{}", writer.as_raw_fd()));
        // On macOS that path opens the same, blocking, description again.
        // SAFETY: the descriptor is open.
        unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        let error = replace(&path, |out| out.write_all(&vec![0; 4 << 20])).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = folder("failed-write");
        let path = folder.join("profile.txt");
        replace(&path, |out| out.write_all(b"old")).unwrap();

        let failure = replace(&path, |out| out.write_all(b"new").and(Err(io::Error::other("disk full"))));

        assert_eq!(failure.unwrap_err().to_string(), "disk full");
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        fs::remove_dir_all(folder).unwrap();
    }

    #[test]
    fn a_link_is_never_written_through() {
        let folder = folder("link");
        let (link, victim) = (folder.join("link"), folder.join("victim"));
        fs::write(&victim, "precious").unwrap();
        std::os::unix::fs::symlink(&victim, &link).unwrap();

        assert!(create(&link).is_err());
        replace(&link, |out| out.write_all(b"profile")).unwrap();

        assert_eq!(fs::read(&victim).unwrap(), b"precious");
        assert_eq!(fs::read(&link).unwrap(), b"profile");
        fs::remove_dir_all(folder).unwrap();
    }
}
