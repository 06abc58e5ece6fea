//! Libraries in less room than a zip gives them. `SqueezedLibrary.java` reads them.
//!
//! The libraries of all platforms have the same data, and those of one CPU much the same code. So the
//! rarer ones are compressed with LZMA, with the common ones as its dictionary. Those stay plain or
//! [`patched`], since the JVM inflates much faster than Java decodes, and a new container has no copy yet.
//!
//! A file has, in big-endian order:
//!
//! | Bytes | Field |
//! |---|---|
//! | 4, 4, 4 | The library's CRC-32, its size, and the dictionary's size |
//! | 1, 1, 1 | LZMA's `lc`, `lp` and `pb` |
//! | 2, then so many | The dictionary's paths, between spaces |
//! | 1, then 9 each | Parts whose [`calls`] are absolute: instruction set, start and end in dictionary and library |
//! | The rest | LZMA with no header |

use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lzma_rust2::{LzmaOptions, LzmaReader, LzmaWriter};

use super::{Tree, cached, calls, patched};
use crate::files::PLAIN;
use crate::shell::in_parallel;

const SUFFIX: &str = ".squeezed";
const PATCHED_SUFFIX: &str = ".patched";
const HEADER_BYTES: usize = 17;
const PART_BYTES: usize = 9;
pub(super) const LARGEST_LIBRARY: usize = 256 << 20;

const X64: &str = "pyrite/linux-x64/libasyncProfiler.so";
const ARM64: &str = "pyrite/linux-arm64/libasyncProfiler.so";

struct Recipe {
    path: &'static str,
    dictionary: &'static [&'static str],
    /// `lc`, `lp` and `pb`: how many bits of the last byte and of the position predict the next.
    context_bits: [u8; 3],
}

const RECIPES: [Recipe; 3] = [
    Recipe { path: "pyrite/linux-arm/libasyncProfiler.so", dictionary: &[X64], context_bits: [2, 2, 2] },
    Recipe { path: "pyrite/linux-x86/libasyncProfiler.so", dictionary: &[X64], context_bits: [4, 0, 0] },
    Recipe {
        path: "pyrite/macos/libasyncProfiler.dylib",
        dictionary: &[ARM64, X64],
        context_bits: [2, 2, 2],
    },
];

/// Replaces the rarer libraries among a jar's files. That is slow, so the last results stay in `cache`.
pub fn squeeze(jar: &mut Tree, cache: &Path) -> Result<()> {
    let encoders = concat!(
        include_str!("squeezed.rs"),
        include_str!("calls.rs"),
        include_str!("patched.rs"),
        include_str!("../../../Cargo.lock")
    );
    let mut libraries = jar.clone();
    libraries.0.retain(|path, _| path.starts_with("pyrite/"));
    let inputs = libraries.digest() + encoders;
    let recipes: Vec<_> = RECIPES.iter().filter(|recipe| jar.0.contains_key(recipe.path)).collect();
    let encoded =
        in_parallel(&recipes, |recipe| cached(&cache.join(recipe.path), &inputs, || encode(jar, recipe)))?;
    for (recipe, bytes) in recipes.iter().zip(encoded) {
        jar.0.remove(recipe.path);
        jar.add(format!("{}{SUFFIX}", recipe.path), PLAIN, bytes);
    }
    if let (Some(library), Some(other)) = (jar.0.get(ARM64), jar.0.get(X64)) {
        let bytes =
            cached(&cache.join(ARM64), &inputs, || Ok(patched::encode(&library.bytes, X64, &other.bytes)))?;
        jar.0.remove(ARM64);
        jar.add(format!("{ARM64}{PATCHED_SUFFIX}"), PLAIN, bytes);
    }
    Ok(())
}

/// The file at `path`, whether it was squeezed or not.
pub fn read(jar: &Tree, path: &str) -> Result<Vec<u8>> {
    match jar.0.get(&format!("{path}{SUFFIX}")) {
        Some(member) => decode(jar, &member.bytes),
        None => concatenate(jar, [path]),
    }
}

fn encode(jar: &Tree, recipe: &Recipe) -> Result<Vec<u8>> {
    let paths: Vec<_> = recipe.dictionary.iter().copied().filter(|path| jar.0.contains_key(*path)).collect();
    let (mut window, mut parts) = (Vec::new(), Vec::new());
    for path in paths.iter().chain([&recipe.path]) {
        let (offset, bytes) = (window.len(), &jar.0[*path].bytes);
        window.extend(bytes);
        for (set, range) in calls::parts(bytes) {
            let code =
                window[offset..].get_mut(range.clone()).with_context(|| format!("{path} is cut short"))?;
            calls::convert(code, set, calls::TO_ABSOLUTE);
            parts.push(set);
            parts.extend([range.start, range.end].iter().flat_map(|at| ((offset + at) as u32).to_be_bytes()));
        }
    }
    let (original, paths) = (&jar.0[recipe.path].bytes, paths.join(" "));
    let (dictionary, library) = window.split_at(window.len() - original.len());
    let mut options = LzmaOptions::with_preset(9);
    [options.lc, options.lp, options.pb] = recipe.context_bits.map(u32::from);
    options.nice_len = LzmaOptions::NICE_LEN_MAX;
    options.dict_size = reach(window.len());
    options.preset_dict = (!dictionary.is_empty()).then(|| dictionary.to_vec());
    let header = [
        &checksum(original).to_be_bytes()[..],
        &u32::try_from(library.len())?.to_be_bytes(),
        &u32::try_from(dictionary.len())?.to_be_bytes(),
        &recipe.context_bits,
        &u16::try_from(paths.len())?.to_be_bytes(),
        paths.as_bytes(),
        &[u8::try_from(parts.len() / PART_BYTES)?],
        &parts,
    ];
    let mut writer = LzmaWriter::new_no_header(header.concat(), &options, true)?;
    writer.write_all(library)?;
    Ok(writer.finish()?)
}

fn decode(jar: &Tree, mut file: &[u8]) -> Result<Vec<u8>> {
    let mut take = |length: usize| file.split_off(..length).context("it is cut short");
    let number = |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte));
    let header = take(HEADER_BYTES)?;
    let [expected, size, start] = [0, 4, 8].map(|at| number(&header[at..at + 4]));
    let [lc, lp, pb] = [12, 13, 14].map(|at| header[at].into());
    let mut window = concatenate(jar, str::from_utf8(take(number(&header[15..]))?)?.split_whitespace())?;
    let count = number(take(1)?);
    let parts = take(count * PART_BYTES)?.chunks(PART_BYTES);
    ensure!(size <= LARGEST_LIBRARY && window.len() == start, "its sizes are wrong");

    let convert = |window: &mut [u8], in_dictionary: bool, direction: i32| -> Result<()> {
        for part in parts.clone().filter(|part| (number(&part[1..5]) < start) == in_dictionary) {
            let code =
                window.get_mut(number(&part[1..5])..number(&part[5..])).context("a part lies outside it")?;
            calls::convert(code, part[0], direction);
        }
        Ok(())
    };
    convert(&mut window, true, calls::TO_ABSOLUTE)?;
    let preset = (start > 0).then_some(&window[..]);
    let reader = LzmaReader::new(file, u64::MAX, lc, lp, pb, reach(start + size), preset)?;
    reader.take(size as u64).read_to_end(&mut window)?;
    convert(&mut window, false, calls::TO_RELATIVE)?;
    ensure!(checksum(&window[start..]) as usize == expected, "its checksum is wrong");
    Ok(window.split_off(start))
}

fn concatenate<'a>(jar: &Tree, paths: impl IntoIterator<Item = &'a str>) -> Result<Vec<u8>> {
    paths.into_iter().try_fold(Vec::new(), |mut bytes, path| {
        match jar.0.get(&format!("{path}{PATCHED_SUFFIX}")) {
            Some(member) => bytes.extend(patched::decode(jar, &member.bytes)?),
            None => bytes.extend(&jar.0.get(path).with_context(|| format!("{path} is missing"))?.bytes),
        }
        Ok(bytes)
    })
}

/// Every byte may refer to all before it.
fn reach(window: usize) -> u32 {
    window.next_multiple_of(4096) as u32
}

pub(super) fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

#[cfg(test)]
mod tests {
    use xshell::cmd;

    use super::*;
    use crate::compile::universal;
    use crate::files;
    use crate::jars::{JARS, javac};
    use crate::project::Project;
    use crate::provision::{conda, pins};

    const UNPACK: &str = "package io.pyroscope.javaagent.internal;
        class Unpack {
            public static void main(String[] paths) throws Exception {
                for (String path : paths) {
                    try (JarLibrary library = new JarLibrary(path)) {
                        library.copyTo(System.out);
                        System.out.printf(\"%08x\", library.checksum());
                    }
                }
                System.out.flush();
            }
        }";

    /// Pieces of this program stand for the libraries. They overlap, and start at odd places.
    fn libraries() -> Tree {
        let (program, mut jar) = (files::read(&std::env::current_exe().unwrap()).unwrap(), Tree::default());
        let piece = |index: usize| program[program.len() / 3 + index * 20_001..][..100_003].to_vec();
        let marked = |index, at: usize, mark: &[u8]| {
            let mut bytes = piece(index);
            bytes[at..at + mark.len()].copy_from_slice(mark);
            bytes
        };
        for (index, (path, machine)) in
            [(X64, 62), (ARM64, 183), (RECIPES[0].path, 40), (RECIPES[1].path, 3)].into_iter().enumerate()
        {
            jar.add(path, PLAIN, marked(index, 18, &[machine]));
        }
        let slices = [7, 12].map(|cpu| marked(cpu.into(), 0, &[0xcf, 0xfa, 0xed, 0xfe, cpu, 0, 0, 1]));
        jar.add(RECIPES[2].path, PLAIN, universal::join(&slices).unwrap());
        jar
    }

    #[test]
    fn rust_and_java_get_every_library_back_with_and_without_a_dictionary() {
        let project = Project::load().unwrap();
        let (sh, jdk) = (project.shell().unwrap(), conda::jdk(&project.cache, pins::MAIN_JDK).unwrap());
        let shim = JARS.iter().find(|jar| jar.squeezes).unwrap().classes(&project).unwrap();
        let work = tempfile::tempdir().unwrap();
        let (source, classes) = (work.path().join("Unpack.java"), work.path().join("classes"));
        sh.write_file(&source, UNPACK).unwrap();
        javac(&project, &jdk, &["-cp", shim.to_str().unwrap()], &[source], &classes).unwrap();

        let mut partial = libraries();
        partial.0.retain(|path, _| ![X64, ARM64].contains(&path.as_str()));
        for plain in [libraries(), partial] {
            let (mut jar, mut expected) = (plain.clone(), Vec::new());
            squeeze(&mut jar, &work.path().join("cache")).unwrap();
            assert_eq!(jar.0.keys().filter(|path| path.ends_with(SUFFIX)).count(), RECIPES.len());
            for (path, member) in &plain.0 {
                assert!(read(&jar, path).unwrap() == member.bytes, "{path}");
                expected.extend(
                    member.bytes.iter().copied().chain(format!("{:08x}", checksum(&member.bytes)).bytes()),
                );
            }
            jar.add_folder("", &shim).and_then(|()| jar.add_folder("", &classes)).unwrap();
            // Only in a jar does Java read the zip itself; elsewhere it asks its class loader.
            let [packed, folder] = ["a b.jar", "folder"].map(|name| work.path().join(name));
            sh.write_file(&packed, jar.pack("a.jar", 0).unwrap()).unwrap();
            files::empty_folder(&folder).and_then(|()| jar.write_to(&folder)).unwrap();
            for place in [packed, folder] {
                let java = cmd!(sh, "{jdk}/bin/java -cp {place} io.pyroscope.javaagent.internal.Unpack");
                assert!(java.args(plain.0.keys()).output().unwrap().stdout == expected, "{place:?}");
            }
        }
    }

    #[test]
    fn damage_is_noticed() {
        let mut jar = libraries();
        squeeze(&mut jar, tempfile::tempdir().unwrap().path()).unwrap();
        jar.0.get_mut(X64).unwrap().bytes.reverse();
        assert!(read(&jar, RECIPES[0].path).is_err() && read(&jar, ARM64).is_err());
        jar.0.remove(X64);
        assert!(read(&jar, RECIPES[0].path).unwrap_err().to_string().contains("is missing"));
    }
}
