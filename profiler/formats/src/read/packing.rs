//! Compressed inputs. Mission Control saves recordings with zip or LZ4.

use std::io::{Cursor, Read};

use super::{Error, Input, MAX_UNIT, ReadOptions, Reading, Result, read_plain};

#[derive(Clone, Copy)]
pub(super) enum Packing {
    Gzip,
    Zip,
    Lz4,
}

impl Packing {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            [4, 0x22, 0x4d, 0x18, ..] => Some(Self::Lz4),
            _ => None,
        }
    }

    pub fn read(self, input: Input, options: &ReadOptions) -> Result<Reading> {
        match self {
            Self::Gzip => read_stream(&mut flate2::read::MultiGzDecoder::new(input), "gzip", options),
            Self::Lz4 => read_stream(&mut lz4_flex::frame::FrameDecoder::new(input), "LZ4", options),
            Self::Zip => read_archive(input, options),
        }
    }
}

fn read_stream(unpacked: &mut dyn Read, packing: &str, options: &ReadOptions) -> Result<Reading> {
    let mut input = Input::new(unpacked)?;
    let mut reading = read_plain(&mut input, options).map_err(|Error(message)| match input.is_cut {
        true => Error(format!("{message} (the {packing} data is cut off)")),
        false => Error(format!("{message} (inside the {packing} data)")),
    })?;
    if input.is_cut && reading.warnings.is_empty() {
        reading.warnings.push(format!("the {packing} data is cut off; what came before the cut was read"));
    }
    Ok(reading)
}

/// An archive's table is at its end, so it cannot be read as a stream.
fn read_archive(mut input: Input, options: &ReadOptions) -> Result<Reading> {
    let mut bytes = Vec::new();
    if input.fill(&mut bytes, MAX_UNIT + 1)? > MAX_UNIT {
        return Err(Error(format!(
            "the zip archive is larger than the limit of {} MiB; unpack it",
            MAX_UNIT >> 20
        )));
    }
    let damaged = |error| Error(format!("the zip archive cannot be read: {error}"));
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    // The Finder adds a folder of its own.
    let is_file = |name: &String| !name.ends_with('/') && !name.starts_with("__MACOSX/");
    let names: Vec<String> = archive.file_names().flatten().map(String::from).filter(is_file).collect();
    let [name] = &names[..] else {
        return Err(Error(format!(
            "the zip archive holds {} files; unpack it, and name those to read",
            names.len()
        )));
    };
    read_stream(&mut archive.by_name(name).map_err(damaged)?, "zip", options)
}
