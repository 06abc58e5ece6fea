use std::io::{Cursor, Write};

use anyhow::{Result, ensure};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipArchive, ZipWriter};

use super::{Tree, in_utc};
use crate::files::EXECUTABLE;

pub fn pack(tree: &Tree, time: u64) -> Result<Vec<u8>> {
    // The format's calendar begins in 1980.
    let time = in_utc(time.max(315_532_800))?;
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i8::unsigned_abs);
    let time = DateTime::from_date_and_time(time.year().unsigned_abs(), month, day, hour, minute, second)?;
    let options = SimpleFileOptions::default().last_modified_time(time).system(System::Unix);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, member) in tree.entries() {
        match member {
            None => zip.add_directory(path, options.unix_permissions(EXECUTABLE))?,
            Some(member) => {
                let method =
                    if is_stored(path) { CompressionMethod::Stored } else { CompressionMethod::Deflated };
                zip.start_file(path, options.compression_method(method).unix_permissions(member.mode))?;
                zip.write_all(&member.bytes)?;
            }
        }
    }
    Ok(zip.finish()?.into_inner())
}

/// A jar is compressed already. The library of a server's platform is unpacked in each new container, where inflating it
/// would take longer than all the rest of the agent's start.
fn is_stored(path: &str) -> bool {
    let is_servers_library =
        ["linux-x64", "linux-arm64"].iter().any(|it| path.starts_with(&format!("pyrite/{it}/lib")));
    is_servers_library || path.ends_with(".jar") || path.ends_with(".class")
}

pub fn unpack(bytes: &[u8]) -> Result<Tree> {
    let (mut zip, mut tree) = (ZipArchive::new(Cursor::new(bytes))?, Tree::default());
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        let (path, mode) = (String::from_utf8(entry.name_raw().to_vec())?, entry.unix_mode().unwrap_or(0));
        ensure!(!entry.is_symlink(), "`{path}` is a link");
        if entry.is_dir() {
            ensure!(mode & 0o7777 == EXECUTABLE, "the folder `{path}` has mode {:o}", mode & 0o7777);
        } else {
            tree.add_unpacked(path, mode, entry)?;
        }
    }
    Ok(tree)
}
