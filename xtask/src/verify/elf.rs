//! What decides whether a Linux binary loads everywhere.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, ElfFile, FileHeader, ProgramHeader, Sym};
use object::{Architecture, Endianness, FileKind, Object};

use super::{Problems, export_problems, numbers};
use crate::targets::{Linux, Target};

/// The parts of glibc, whose names musl's loader also answers to.
const LIBC: &[&str] =
    &["libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libutil.so.1"];

/// Since 1.2.4 musl does not export these; its loader binds each to the name without `64`.
const LARGE_FILE_ALIASES: &[&str] = &[
    "creat64",
    "fallocate64",
    "fopen64",
    "fstat64",
    "fstatat64",
    "fstatfs64",
    "fstatvfs64",
    "ftruncate64",
    "getrlimit64",
    "lseek64",
    "lstat64",
    "mmap64",
    "open64",
    "openat64",
    "posix_fadvise64",
    "posix_fallocate64",
    "pread64",
    "preadv64",
    "prlimit64",
    "pwrite64",
    "pwritev64",
    "readdir64",
    "sendfile64",
    "setrlimit64",
    "stat64",
    "statfs64",
    "statvfs64",
    "truncate64",
    "__fxstat64",
    "__fxstatat64",
    "__lxstat64",
    "__xstat64",
];

/// These take or give a file offset, which has 32 bits in 32-bit glibc and 64 in musl.
const NARROW_OFFSETS: &[&str] = &[
    "fallocate",
    "fstatfs",
    "fstatvfs",
    "ftruncate",
    "getrlimit",
    "lseek",
    "mmap",
    "posix_fadvise",
    "posix_fallocate",
    "pread",
    "preadv",
    "pwrite",
    "pwritev",
    "readdir",
    "sendfile",
    "setrlimit",
    "statfs",
    "statvfs",
    "truncate",
    "__fxstat",
    "__fxstatat",
    "__lxstat",
    "__xstat",
];

#[derive(Default)]
pub struct Elf {
    cpu: &'static str,
    is_64_bit: bool,
    /// The largest page size under which every segment can be mapped.
    alignment: u64,
    executable_stack: bool,
    has_interpreter: bool,
    has_symbols: bool,
    has_search_path: bool,
    needed: Vec<String>,
    /// Weak imports may stay unresolved, and are left out.
    imports: BTreeSet<String>,
    /// Each needed symbol version, with a symbol that needs it.
    versions: BTreeMap<String, String>,
    pub exports: BTreeSet<String>,
}

impl Elf {
    pub fn read(bytes: &[u8]) -> Result<Elf> {
        match FileKind::parse(bytes)? {
            FileKind::Elf32 => read::<FileHeader32<Endianness>>(bytes),
            _ => read::<FileHeader64<Endianness>>(bytes),
        }
    }

    /// The build id, and whether there is a symbol table. This also reads debug files.
    pub fn identify(bytes: &[u8]) -> Result<(Option<Vec<u8>>, bool)> {
        let file = object::File::parse(bytes)?;
        Ok((file.build_id()?.map(<[u8]>::to_vec), file.symbols().next().is_some()))
    }

    pub fn tool_problems(&self, target: &Target, linux: &Linux) -> Problems {
        let mut problems = self.common_problems(target, linux);
        if self.has_interpreter || !self.needed.is_empty() {
            problems.push("it is not static, so it depends on one libc".to_owned());
        }
        problems
    }

    pub fn library_problems(
        &self,
        target: &Target,
        linux: &Linux,
        musl: Option<&BTreeSet<String>>,
    ) -> Problems {
        let mut problems = [self.common_problems(target, linux), export_problems(&self.exports)].concat();
        let foreign = self.needed.iter().filter(|name| !LIBC.contains(&name.as_str()));
        problems.extend(foreign.map(|name| format!("it needs {name}, which is not part of every libc")));
        for (version, symbol) in &self.versions {
            if version.strip_prefix("GLIBC_").is_none_or(|number| numbers(number) > numbers(&linux.glibc)) {
                problems.push(format!("{symbol} needs {version}, but the floor is glibc {}", linux.glibc));
            }
        }
        for name in &self.imports {
            if musl.is_some_and(|musl| !musl.contains(name)) && !LARGE_FILE_ALIASES.contains(&name.as_str()) {
                problems.push(format!(
                    "it imports {name}, which musl lacks; look it up with dlsym, or make the system call"
                ));
            }
            if !self.is_64_bit && NARROW_OFFSETS.contains(&name.as_str()) {
                problems.push(format!(
                    "it imports {name}, whose offsets differ between glibc and musl; call {name}64"
                ));
            }
        }
        problems
    }

    fn common_problems(&self, target: &Target, linux: &Linux) -> Problems {
        let checks = [
            (self.cpu != target.cpu, format!("its CPU is {}, not {}", self.cpu, target.cpu)),
            (
                self.alignment < linux.page_size,
                format!("it is aligned to {} bytes, not {}", self.alignment, linux.page_size),
            ),
            // Loading such a library takes the guard pages off the JVM's stacks.
            (self.executable_stack, "it asks for an executable stack".to_owned()),
            (self.has_search_path, "it has a library search path".to_owned()),
            (self.has_symbols, "it is not stripped".to_owned()),
        ];
        checks.into_iter().filter(|(failed, _)| *failed).map(|(_, problem)| problem).collect()
    }
}

fn read<Header: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Elf> {
    let file = ElfFile::<Header>::parse(bytes)?;
    let (endian, sections) = (file.endian(), file.elf_section_table());
    let text = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
    let cpu = match file.architecture() {
        Architecture::X86_64 => "x86_64",
        Architecture::I386 => "x86",
        Architecture::Aarch64 => "aarch64",
        Architecture::Arm => "arm",
        _ => "unknown",
    };
    let has_symbols = file.symbols().next().is_some();
    let mut facts =
        Elf { cpu, is_64_bit: file.is_64(), has_symbols, executable_stack: true, ..Elf::default() };

    let mut alignments = Vec::new();
    for segment in file.elf_program_headers() {
        match segment.p_type(endian) {
            elf::PT_LOAD => {
                let shift = segment.p_vaddr(endian).into() ^ segment.p_offset(endian).into();
                alignments.push(segment.p_align(endian).into().min(1 << shift.trailing_zeros().min(63)));
            }
            elf::PT_GNU_STACK => facts.executable_stack = segment.p_flags(endian).contains(elf::PF_X),
            elf::PT_INTERP => facts.has_interpreter = true,
            _ => {}
        }
    }
    facts.alignment = alignments.into_iter().min().unwrap_or(0);

    if let Some((entries, names)) = sections.dynamic(endian, bytes)? {
        let names = sections.strings(endian, bytes, names)?;
        for entry in entries {
            match entry.tag(endian) {
                elf::DT_NEEDED => facts.needed.push(text(entry.string(endian, names)?)),
                elf::DT_RPATH | elf::DT_RUNPATH => facts.has_search_path = true,
                _ => {}
            }
        }
    }

    let (symbols, versions) =
        (file.elf_dynamic_symbol_table(), sections.versions(endian, bytes)?.unwrap_or_default());
    for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let name = text(symbols.symbol_name(endian, symbol)?);
        if !symbol.is_undefined(endian) {
            facts.exports.insert(name);
            continue;
        }
        if let Some(version) = versions.version(versions.version_index(endian, index).index())? {
            facts.versions.insert(text(version.name()), name.clone());
        }
        if !symbol.is_weak() {
            facts.imports.insert(name);
        }
    }
    Ok(facts)
}
