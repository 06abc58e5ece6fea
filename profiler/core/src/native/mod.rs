//! Loaded libraries: where their code is, what their functions are called, and what they import.

pub mod debug_frame;
mod demangle;
pub mod hook;
mod kernel;
pub mod symbol_table;
mod symbols;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

cfg_select! {
    target_os = "linux" => {
        mod linux;
        use linux as loader;
        pub use linux::{elf, elf_symbols};
        #[cfg(feature = "testing")]
        #[path = "macos/macho.rs"]
        pub mod macho;
    }
    target_os = "macos" => {
        mod macos;
        use macos as loader;
        pub use macos::macho;
    }
}

use loader::load_symbols;
pub use loader::{imports, names};
pub use symbols::Symbols;

use debug_frame::DebugFrame;

use crate::os::guarded::Guarded;
use crate::os::memory::{Address, Memory};
use crate::store::Code;

/// One load of a library or program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    pub path: PathBuf,
    /// Where its file header is mapped.
    pub header: Address,
    pub code: CodeRange,
}

impl Library {
    fn is_same_file(&self, other: &Self) -> bool {
        (self.code.fingerprint.1, self.code.end - self.header)
            == (other.code.fingerprint.1, other.code.end - other.header)
            && self.path == other.path
    }
}

/// What a handler needs to know about a library.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CodeRange {
    /// The same for each load of the same file, and never given to another.
    pub id: u16,
    pub text: Range<Address>,
    /// What the loader added to the addresses in the file.
    pub bias: u64,
    /// The end of all that is mapped.
    pub end: Address,
    /// `.eh_frame_hdr`.
    pub unwind_index: Option<Address>,
    /// `.ARM.exidx`.
    pub exception_index: Range<Address>,
    /// Only while the library is loaded.
    pub debug_frame: Option<Arc<DebugFrame>>,
    /// Where eight bytes are that tell this file from others, mostly of its build id, and their value.
    pub fingerprint: (Address, u64),
}

impl CodeRange {
    pub fn code_at(&self, pc: Address) -> Code {
        Code::Library { id: self.id, address: pc - self.bias }
    }

    /// False once the library is unloaded, even if another has taken its place.
    pub fn is_loaded(&self, memory: impl Memory) -> bool {
        memory.unsigned(self.fingerprint.0, 8) == Some(self.fingerprint.1)
    }
}

/// The libraries at one moment, in address order. Handlers read it; a change makes a new one.
#[derive(Debug, Default)]
pub struct CodeMap(Vec<CodeRange>);

impl CodeMap {
    pub fn new(mut ranges: Vec<CodeRange>) -> Self {
        ranges.sort_by_key(|range| range.text.start);
        Self(ranges)
    }

    pub fn find(&self, memory: impl Memory, pc: Address) -> Option<&CodeRange> {
        self.range_at(pc).filter(|range| range.is_loaded(memory))
    }

    pub fn contains(&self, pc: Address) -> bool {
        self.range_at(pc).is_some()
    }

    fn range_at(&self, pc: Address) -> Option<&CodeRange> {
        self.0
            .get(self.0.partition_point(|range| range.text.end <= pc))
            .filter(|range| range.text.contains(&pc))
    }
}

/// Every library that has been seen, loaded or not, so that old samples keep their names.
#[derive(Default)]
pub struct Libraries {
    /// By id, each as it was last loaded.
    known: Vec<Library>,
    map: Arc<CodeMap>,
    generation: Option<u64>,
}

impl Libraries {
    /// Application threads take this lock too, so hold it briefly.
    pub fn lock() -> MutexGuard<'static, Self> {
        static LIBRARIES: LazyLock<Mutex<Libraries>> = LazyLock::new(|| {
            loader::prepare();
            Mutex::default()
        });
        crate::os::lock(&LIBRARIES)
    }

    /// Returns the libraries that may be newly loaded; `None`, cheaply, if nothing has changed.
    pub fn refresh(&mut self, memory: Guarded) -> Option<Vec<Library>> {
        let generation = Some(loader::generation());
        if std::mem::replace(&mut self.generation, generation) == generation {
            return None;
        }
        let mut ranges = Vec::new();
        for mut library in loader::loaded(memory) {
            let index =
                self.known.iter().position(|known| known.is_same_file(&library)).unwrap_or(self.known.len());
            let Ok(id) = u16::try_from(index) else { continue };
            library.code.id = id;
            library.code.debug_frame = match self.map.0.iter().find(|range| range.id == id) {
                Some(range) => range.debug_frame.clone(),
                None => {
                    let room = debug_frame::MOST_BYTES.saturating_sub(DebugFrame::total_bytes(&ranges));
                    loader::load_debug_frame(&library, room).map(Arc::new)
                }
            };
            ranges.push(library.code.clone());
            library.code.debug_frame = None;
            match self.known.get_mut(index) {
                Some(known) => *known = library,
                None => self.known.push(library),
            }
        }
        let old = std::mem::replace(&mut self.map, Arc::new(CodeMap::new(ranges)));
        let new = self.map.0.iter().filter(|range| !old.0.contains(range));
        let new: Vec<Library> = new.filter_map(|range| self.get(range.id)).collect();
        loader::inspect(memory, &new);
        // With nothing new to be seen, one of them may have been loaded again at its old address.
        Some(if new.is_empty() { self.loaded() } else { new })
    }

    pub fn map(&self) -> &Arc<CodeMap> {
        &self.map
    }

    pub fn get(&self, id: u16) -> Option<Library> {
        self.known.get(usize::from(id)).cloned()
    }

    pub fn loaded(&self) -> Vec<Library> {
        self.map.0.iter().filter_map(|range| self.get(range.id)).collect()
    }
}
