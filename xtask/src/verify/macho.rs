//! What decides whether a macOS binary loads.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use object::macho::{self, LinkeditDataCommand, VersionMinCommand};
use object::read::macho::{FatArch, LoadCommandVariant, MachOFatFile32, MachOFile64};
use object::{Architecture, Endianness, Object, ObjectSymbol, SymbolScope};
use sha2::{Digest, Sha256};

use super::{Problems, export_problems, numbers};
use crate::targets::{Os, Target};

const SYSTEM: &str = "/usr/lib/libSystem.B.dylib";

pub fn problems(bytes: &[u8], targets: &[&Target], is_library: bool) -> Result<Problems> {
    let (fat, mut problems) = (MachOFatFile32::parse(bytes)?, Problems::new());
    for target in targets {
        let cpu = if target.cpu == "aarch64" { Architecture::Aarch64 } else { Architecture::X86_64 };
        let found = match fat.arches().iter().find(|slice| slice.architecture() == cpu) {
            Some(slice) => slice_problems(slice.data(bytes)?, target, cpu, is_library)?,
            None => vec!["it is missing".to_owned()],
        };
        problems.extend(found.iter().map(|problem| format!("the {} slice: {problem}", target.cpu)));
    }
    Ok(problems)
}

fn slice_problems(bytes: &[u8], target: &Target, cpu: Architecture, is_library: bool) -> Result<Problems> {
    let file = MachOFile64::<Endianness>::parse(bytes)?;
    ensure!(file.architecture() == cpu, "a slice is not for the CPU that the table gives");
    let (endian, mut commands) = (file.endian(), file.macho_load_commands()?);
    let (mut problems, mut minimum, mut signature) = (Problems::new(), None, None);
    while let Some(command) = commands.next()? {
        let word =
            |at: usize| command.raw_data().as_chunks().0.get(at).map(|bytes| u32::from_le_bytes(*bytes));
        match command.cmd() {
            macho::LC_BUILD_VERSION => {
                minimum = word(std::mem::offset_of!(macho::BuildVersionCommand<Endianness>, minos) / 4)
            }
            macho::LC_VERSION_MIN_MACOSX => {
                minimum = word(std::mem::offset_of!(VersionMinCommand<Endianness>, version) / 4)
            }
            macho::LC_CODE_SIGNATURE => {
                signature = Some(command.data::<LinkeditDataCommand<Endianness>>()?.dataoff.get(endian))
            }
            _ => {}
        }
        if let LoadCommandVariant::Dylib(dylib) = command.variant()? {
            let name = String::from_utf8_lossy(command.string(endian, dylib.dylib.name)?);
            if name != SYSTEM {
                problems.push(format!("it needs {name}, and may need only libSystem"));
            }
        }
    }
    if let Os::Macos(macos) = &target.os {
        let [major, minor, patch] =
            minimum.map_or([0; 3], |packed| [packed >> 16, packed >> 8 & 255, packed & 255]);
        if [major, minor, patch] != numbers(&macos.minimum) {
            problems.push(format!("its minimum is macOS {major}.{minor}, not {}", macos.minimum));
        }
    }
    // Apple silicon runs only signed code; Intel needs no signature, but refuses a wrong one.
    match signature.map(|start| check_signature(bytes, start as usize)) {
        None if cpu == Architecture::Aarch64 => problems.push("it is not signed".to_owned()),
        Some(Err(error)) => problems.push(format!("its signature is broken: {error}")),
        _ => {}
    }
    if is_library {
        let exported =
            file.symbols().filter(|symbol| !symbol.is_undefined() && symbol.scope() == SymbolScope::Dynamic);
        let names = exported.filter_map(|symbol| Some(symbol.name().ok()?.strip_prefix('_')?.to_owned()));
        // The linker defines these in every library.
        let names: BTreeSet<_> =
            names.filter(|name| !["_mh_dylib_header", "__dso_handle"].contains(&&**name)).collect();
        problems.extend(export_problems(&names));
    }
    Ok(problems)
}

/// Recomputes the page hashes of the code directory, as the kernel does. The layout is in XNU's `cs_blobs.h`.
fn check_signature(file: &[u8], start: usize) -> Result<()> {
    const SHA_256: usize = 2;
    let word = |at: usize| {
        let bytes = file.get(at..).and_then(<[u8]>::first_chunk).context("it is cut short");
        bytes.map(|bytes| u32::from_be_bytes(*bytes) as usize)
    };
    ensure!(word(start)? == 0xfade_0cc0, "it is not a signature");
    // The first entry of the index is the code directory.
    let directory = start + word(start + 16)?;
    ensure!(word(directory)? == 0xfade_0c02, "it has no code directory");
    let (hashes, pages, limit, kinds) =
        (word(directory + 16)?, word(directory + 28)?, word(directory + 32)?, word(directory + 36)?);
    let (hash_type, page_bits) = (kinds >> 16 & 255, kinds & 255);
    ensure!(hash_type == SHA_256 && page_bits < 32, "it uses an unknown hash");
    ensure!(limit == start && pages == limit.div_ceil(1 << page_bits), "it does not cover the whole file");
    let stored =
        file.get(directory + hashes..).and_then(|rest| rest.get(..pages * 32)).context("it is cut short")?;
    let wrong = file[..limit]
        .chunks(1 << page_bits)
        .zip(stored.chunks(32))
        .position(|(page, hash)| Sha256::digest(page)[..] != *hash);
    wrong.map_or(Ok(()), |page| Err(anyhow::anyhow!("page {page} has another hash")))
}
