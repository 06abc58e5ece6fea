//! From what a JVM wrote to a map that root can trust.

use crate::attach::Jvm;
use crate::attach::dir::random_name;
use crate::failure::{Failure, Result, tell};
use crate::output_file::OutputFile;
use std::fmt::Write as _;
use std::fs;
use std::io::{Read, Write};
use std::path::Path;

const MAX_BYTES: u64 = 2 << 30;
const MODE: u32 = 0o644;

pub fn read(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    let outcome = source.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    match outcome
        .map_err(|error| Failure::new(format!("Could not read the JVM's map: {error}"), "Try again."))?
    {
        length if length as u64 > MAX_BYTES => {
            Err(Failure::new("The map is larger than 2 GiB", "Try it without -u."))
        }
        _ => Ok(normalize(&String::from_utf8_lossy(&bytes))),
    }
}

/// Keeps the lines that are `START SIZE NAME`, with bare numbers and printable names.
fn normalize(text: &str) -> String {
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let mut map = String::with_capacity(text.len());
    for line in text.lines() {
        let mut fields = line.splitn(3, ' ');
        if let (Some(start), Some(size), Some(name)) =
            (fields.next().and_then(number), fields.next().and_then(number), fields.next())
        {
            let _ = writeln!(map, "{start:x} {size:x} {}", name.replace(char::is_control, "?"));
        }
    }
    map
}

/// The JVM's own map, which needs no agent. `None` before JDK 16.
pub fn from_jcmd(jvm: &Jvm) -> Result<Option<String>> {
    let (tmp, name) = (jvm.tmp()?, inner_name(jvm));
    // The JVM cannot overwrite a map of root's, and would not say so.
    let remove = || jvm.owner.with_either_rights(|| fs::remove_file(tmp.entry(&name)));
    if !jvm.request("jcmd", [b"help Compiler.perfmap", b"", b""])?.text().contains("Impact") {
        return Ok(None);
    }
    let _ = remove();
    jvm.request("jcmd", [b"Compiler.perfmap", b"", b""])?;
    let file = jvm.owner.act(|| tmp.open_regular(&name))?.map_err(|error| {
        Failure::new(format!("Compiler.perfmap wrote no /tmp/{name}: {error}"), "The JVM's output says why.")
    })?;
    let _ = remove();
    read(file).map(Some)
}

/// Writes the map under the outer pid in our /tmp, where it outlives a container.
pub fn install(jvm: &Jvm, map: &str) -> Result<String> {
    let path = format!("/tmp/perf-{}.map", jvm.pid);
    OutputFile::replacing(Path::new(&path), MODE)?.fill(&mut map.as_bytes())?;
    if let Err(error) = refresh_inner_map(jvm, map)? {
        tell(format!(
            "{}: warning: an old /tmp/{} inside the JVM's namespace hides this map from perf: {error}",
            jvm.pid,
            inner_name(jvm)
        ));
    }
    Ok(format!("wrote {} symbols to {path}", map.lines().count()))
}

/// perf prefers a map inside the JVM's namespace, so one that is there must not be left stale.
fn refresh_inner_map(jvm: &Jvm, map: &str) -> Result<std::io::Result<()>> {
    let (tmp, name) = (jvm.tmp()?, inner_name(jvm));
    // In a /tmp that we share, that name is the outer map, or another process's.
    if tmp.is_also("/tmp") {
        return Ok(Ok(()));
    }
    jvm.owner.act(|| {
        if fs::symlink_metadata(tmp.entry(&name)).is_err() {
            return Ok(());
        }
        let draft = random_name(".pyrite-");
        let outcome = tmp.create_new(&draft, MODE).and_then(|mut file| file.write_all(map.as_bytes()));
        outcome.and_then(|()| fs::rename(tmp.entry(&draft), tmp.entry(&name))).inspect_err(|_| {
            let _ = fs::remove_file(tmp.entry(&draft));
        })
    })
}

fn inner_name(jvm: &Jvm) -> String {
    format!("perf-{}.map", jvm.inner_pid)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_well_formed_lines_survive() {
        let text = "0x00007f00 0x0010 int a.B.c()\nnoise\n10 20\n7f10 8 \x1b[2JLa;::b\r\n";
        assert_eq!(super::normalize(text), "7f00 10 int a.B.c()\n7f10 8 ?[2JLa;::b\n");
    }
}
