//! Finding JVMs without a JDK.

use super::process::{Process, Status, all_pids};
use super::{Jvm, maps};
use crate::failure::{Failure, Result};
use std::fmt;

pub struct Found {
    pub status: Status,
    /// The main class or jar, as `jps` prints it.
    pub name: String,
    /// The same with its package or directory.
    full_name: String,
}

impl fmt::Display for Found {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", self.status.pid, self.name)
    }
}

/// The HotSpot JVMs that the caller may attach to, whatever they are called, oldest first.
pub fn all_jvms() -> Vec<Found> {
    found_among(all_pids())
}

/// Those among the descendants of a process.
pub fn jvms_under(ancestor: u32) -> Vec<Found> {
    let parent =
        |&pid: &u32| Some(Process::open(pid).ok()?.status().ok()?.parent).filter(|&parent| parent != 0);
    let descends = |pid: &u32| std::iter::successors(parent(pid), parent).take(64).any(|pid| pid == ancestor);
    found_among(all_pids().into_iter().filter(descends).collect())
}

/// `jps` is the newest process called java, or else the only JVM. Any other word is a JVM's name.
pub fn by_name(name: &str) -> Result<u32> {
    let mut jvms = all_jvms();
    let list = |jvms: &[Found]| jvms.iter().map(Found::to_string).collect::<Vec<_>>().join(", ");
    let known = list(&jvms);
    if name != "jps" {
        jvms.retain(|jvm| jvm.name.eq_ignore_ascii_case(name) || jvm.full_name == name);
    } else if let Some(newest) = jvms.iter().rfind(|jvm| jvm.status.name == "java") {
        return Ok(newest.status.pid);
    }
    match jvms.as_slice() {
        [only] => Ok(only.status.pid),
        [] if known.is_empty() => {
            Err(Failure::new("No Java process", "Only root sees the JVMs of other users: try sudo."))
        }
        [] => Err(Failure::new(
            format!("No Java process is named {name}"),
            format!("These are running: {known}"),
        )),
        _ => Err(Failure::new("Multiple Java processes found", format!("Give one's pid: {}", list(&jvms)))),
    }
}

fn found_among(pids: Vec<u32>) -> Vec<Found> {
    let mut jvms: Vec<_> = pids.into_iter().filter_map(find).collect();
    jvms.sort_by_key(|jvm| (jvm.status.started, jvm.status.pid));
    jvms
}

fn find(pid: u32) -> Option<Found> {
    let process = Process::open(pid).ok()?;
    let status = process.status().ok()?;
    status.owner.act(|| ()).ok()?;
    let is_jvm = match status.owner.with_either_rights(|| process.mapped_files()) {
        Ok(files) => maps(&files, "libjvm."),
        Err(_) => process.thread_names().iter().any(|name| name == "VM Thread"),
    };
    if !is_jvm {
        return None;
    }
    // A JVM that cannot be opened is still listed, so that its trouble is reported.
    let full_name =
        Jvm::open(pid).ok().and_then(|jvm| jvm.launch().main).unwrap_or_else(|| status.name.clone());
    let file_name = full_name.rsplit('/').next().unwrap_or_default();
    let is_archive = file_name.ends_with(".jar") || file_name.ends_with(".war");
    let name = if is_archive { file_name } else { file_name.rsplit('.').next().unwrap_or_default() };
    Some(Found { status, name: name.to_owned(), full_name })
}
