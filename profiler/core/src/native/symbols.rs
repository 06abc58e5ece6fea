//! Names for native and kernel addresses. A library's symbols are read when a sample first lands in it.

use std::time::{Duration, Instant};

use pyrite_formats::model::{FrameKind, Method};
use rustc_hash::FxHashMap;

use super::debug_frame::DebugFrame;
use super::demangle::{Demangled, demangle};
use super::kernel::KernelSymbols;
use super::symbol_table::SymbolTable;
use super::{Libraries, Library, load_symbols};
use crate::os::guarded::Guarded;
use crate::os::memory::Address;
use crate::store::{Code, Marker, OWN_NAME};

/// Reading the kernel's symbols costs more than all else in a short recording, but modules come and go.
const KERNEL_TABLE_LIFE: Duration = Duration::from_secs(600);

pub struct Symbols {
    memory: Guarded,
    tables: FxHashMap<u16, (Library, SymbolTable)>,
    kernel: Option<(Instant, KernelSymbols)>,
    /// By library and function start, because demangling is slow and a function has many addresses.
    names: FxHashMap<(u16, Address), (Method, FrameKind)>,
}

impl Symbols {
    pub fn new(memory: Guarded) -> Self {
        let (tables, names) = Default::default();
        Self { memory, tables, kernel: None, names }
    }

    pub fn name(&mut self, code: Code) -> (Method, FrameKind) {
        let named = match code {
            Code::Library { id, address } => self.in_library(id, address),
            Code::Unmapped(pc) => {
                let code = Libraries::lock().map().find(self.memory, pc).map(|range| range.code_at(pc));
                code.map(|code| self.name(code))
            }
            Code::Kernel(address) => {
                let (_, table) = self.kernel.get_or_insert_with(|| (Instant::now(), KernelSymbols::load()));
                let name = table.name_at(address).unwrap_or_else(|| b"kernel".into());
                Some((
                    Method { name: String::from_utf8_lossy(&name).into_owned(), ..Method::default() },
                    FrameKind::Kernel,
                ))
            }
        };
        named.unwrap_or_else(|| {
            (Method { name: Marker::Unknown.name().to_owned(), ..Method::default() }, FrameKind::Marker)
        })
    }

    fn in_library(&mut self, id: u16, address: Address) -> Option<(Method, FrameKind)> {
        self.load(id);
        let (library, table) = self.tables.get(&id)?;
        let Some(start) = table.start_of(address) else {
            let is_own = library.code.text.contains(&Address::of(base_name as *const ()));
            let name = if is_own { OWN_NAME.into() } else { library.path.to_string_lossy().into_owned() };
            return Some((Method { name, ..Method::default() }, FrameKind::Native));
        };
        let named = self.names.entry((id, start)).or_insert_with(|| {
            let Demangled { name, parameters, was_mangled } = demangle(&table.name_of(start));
            let kind = if was_mangled { FrameKind::Cpp } else { FrameKind::Native };
            (Method { owner: base_name(library), name, signature: parameters, ..Method::default() }, kind)
        });
        Some(named.clone())
    }

    /// Where a symbol is in memory. `name` is spelt as in a profile, or mangled, and may end in `*`.
    pub fn find(&mut self, name: &str) -> Option<Address> {
        self.find_in("libjvm.so", name).or_else(|| self.find_in("", name))
    }

    /// Looks only in the libraries whose file name ends so.
    pub fn find_in(&mut self, file: &str, name: &str) -> Option<Address> {
        let (text, is_prefix) = name.strip_suffix('*').map_or((name, false), |prefix| (prefix, true));
        let is_match = |candidate: &[u8]| {
            if is_prefix { candidate.starts_with(text.as_bytes()) } else { candidate == text.as_bytes() }
        };
        // Only symbols that hold the last part of the name are worth demangling.
        let last_part = text.rsplit("::").next().unwrap_or(text).as_bytes();
        let may_match = |symbol: &[u8]| {
            symbol.windows(last_part.len().max(1)).any(|window| window.starts_with(last_part))
        };
        let is_wanted = |symbol: &[u8]| {
            let is_piece = symbol.contains(&b'.') || symbol.ends_with(b"@plt");
            !is_piece && (is_match(symbol) || may_match(symbol) && is_match(demangle(symbol).name.as_bytes()))
        };
        let loaded = Libraries::lock().loaded();
        loaded.into_iter().filter(|library| base_name(library).ends_with(file)).find_map(|library| {
            self.load(library.code.id);
            let (_, table) = self.tables.get(&library.code.id)?;
            Some(table.find(is_wanted)? + library.code.bias)
        })
    }

    fn load(&mut self, id: u16) {
        let library = (!self.tables.contains_key(&id)).then(|| Libraries::lock().get(id)).flatten();
        if let Some(library) = library {
            let table = load_symbols(self.memory, &library);
            self.tables.insert(id, (library, table));
        }
    }

    /// Frees the libraries' tables, which are read again when needed.
    pub fn release(&mut self) {
        (self.tables, self.names) = Default::default();
    }

    /// For a new recording, which may also have the right to symbols that were hidden from the last.
    pub fn forget_stale_kernel(&mut self) {
        self.kernel.take_if(|(read, table)| table.bytes() == 0 || read.elapsed() > KERNEL_TABLE_LIFE);
    }

    /// With the unwind rules that were read from files.
    pub fn bytes(&self) -> usize {
        let libraries = Libraries::lock();
        let ranges = &libraries.map().0;
        self.tables.values().map(|(_, table)| table.bytes()).sum::<usize>()
            + self.kernel.as_ref().map_or(0, |(_, table)| table.bytes())
            + size_of_val(&ranges[..])
            + DebugFrame::total_bytes(ranges)
    }
}

fn base_name(library: &Library) -> String {
    library.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
