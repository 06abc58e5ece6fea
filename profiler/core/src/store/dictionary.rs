//! From site keys to named frames. It outlives windows, so a site is named only once.

use std::hash::Hash;
use std::sync::Arc;

use pyrite_formats::model::{Frame, FrameKind, Method, MethodId};
use pyrite_formats::{NameStyle, class_name};
use rustc_hash::FxHashMap;

use super::recorder::{JAVA_KINDS, part};
use super::site::{Code, Identity, Marker, Site, SiteKey};
use super::{Extra, Resolver, decode_text};
use crate::os::memory::Address;

/// What the probes of method profiling call. Frames of classes with this simple name are left out of every stack.
pub const PROBE_CLASS: &std::ffi::CStr = c"java/lang/PyriteProbe";

/// For the code of this library, whose releases have no symbols.
pub const OWN_NAME: &str = "Pyrite in libasyncProfiler";

/// The frames of one site. Sites that name the same frames share an id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SiteId(u32);

impl SiteId {
    /// The bits above these tell the kind of an extra frame.
    const INDEX_BITS: u32 = 29;

    fn index(self) -> usize {
        self.0 as usize % (1 << Self::INDEX_BITS)
    }

    #[inline]
    pub fn extra(self) -> Option<Extra> {
        Extra::ALL.get((self.0 >> Self::INDEX_BITS).checked_sub(1)? as usize).copied()
    }

    fn with_extra(self, extra: Option<Extra>) -> Self {
        Self(self.0 | extra.map_or(0, |extra| (extra as u32 + 1) << Self::INDEX_BITS))
    }
}

/// More entries than the definition of one site adds to any table.
const ROOM: usize = 256;

/// Gives equal values one index.
struct Interner<T: ?Sized> {
    values: Vec<Arc<T>>,
    indexes: FxHashMap<Arc<T>, u32>,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), indexes: FxHashMap::default() }
    }
}

impl<T: Eq + Hash + ?Sized> Interner<T> {
    fn has_room(&mut self) -> bool {
        self.values.try_reserve(ROOM).is_ok() && self.indexes.try_reserve(ROOM).is_ok()
    }

    fn intern(&mut self, value: Arc<T>) -> u32 {
        *self.indexes.entry(value).or_insert_with_key(|value| {
            self.values.push(Arc::clone(value));
            self.values.len() as u32 - 1
        })
    }
}

#[derive(Default)]
pub struct Dictionary {
    keys: FxHashMap<SiteKey, SiteId>,
    /// Innermost frame first.
    sites: Interner<[Frame]>,
    /// The most frames that any has.
    pub longest_site: usize,
    methods: Interner<Method>,
    /// Spares decoding the names of a Java method again for each of its sites.
    java_methods: FxHashMap<Identity, MethodId>,
    class_keys: FxHashMap<SiteKey, u32>,
    classes: Interner<str>,
    /// Some names were dropped for lack of memory. Their sites stay unnamed until the recorders define them again.
    pub is_incomplete: bool,
}

impl Dictionary {
    pub fn read_definitions(&mut self, bytes: &[u8], resolver: &mut dyn Resolver) {
        let mut reader = Reader(bytes);
        while !reader.0.is_empty() && self.has_room() && self.read_definition(&mut reader, resolver).is_some()
        {
        }
    }

    /// Grows the tables ahead of need, since an insertion that finds no memory would end the process.
    fn has_room(&mut self) -> bool {
        let has_room = !pyrite_heap::is_reserve_low()
            && self.keys.try_reserve(ROOM).is_ok()
            && self.java_methods.try_reserve(ROOM).is_ok()
            && self.class_keys.try_reserve(ROOM).is_ok()
            && self.sites.has_room()
            && self.methods.has_room()
            && self.classes.has_room();
        self.is_incomplete |= !has_room;
        has_room
    }

    fn read_definition(&mut self, reader: &mut Reader<'_>, resolver: &mut dyn Resolver) -> Option<()> {
        let key = SiteKey(reader.long()?);
        let (mut frames, mut is_inexact, mut extra) = (Vec::new(), false, None);
        loop {
            let frame = match reader.take(1)?[0] {
                part::END => break,
                part::INEXACT => {
                    is_inexact = true;
                    continue;
                }
                part::EXTRA => {
                    let (kind, number) = (*Extra::ALL.get(usize::from(reader.take(1)?[0]))?, reader.long()?);
                    extra = Some(kind);
                    match kind {
                        Extra::Receiver | Extra::CompileTask => continue,
                        Extra::Policy | Extra::Cpu => self.marker(&kind.name(number)),
                        Extra::Address => self.frame(
                            Method { name: kind.name(number), ..Method::default() },
                            FrameKind::Native,
                        ),
                    }
                }
                part::RECEIVER => {
                    let name =
                        class_name(&decode_text(reader.text()?).replace("+0x", ".0x"), NameStyle::default());
                    self.frame(Method { name, ..Method::default() }, FrameKind::Inlined)
                }
                part::CLASS => {
                    let class = self.classes.intern(as_jvmti_spells(&decode_text(reader.text()?)).into());
                    self.class_keys.insert(key, class);
                    continue;
                }
                part::STUB => {
                    let name = resolver.stub(Address(reader.long()?), &decode_text(reader.text()?));
                    self.frame(Method { name, ..Method::default() }, FrameKind::Native)
                }
                part::NAMED => self.frame(
                    Method { name: decode_text(reader.text()?), ..Method::default() },
                    FrameKind::Native,
                ),
                part::REMARK => self.marker(&decode_text(reader.text()?)),
                part::METHOD_ID => match (reader.long()?, reader.short()?) {
                    (id, index) if let Some((method, line)) = resolver.java_method(id, index) => Frame {
                        line,
                        bytecode_index: index.into(),
                        ..self.frame(method, FrameKind::Compiled)
                    },
                    _ => self.marker(Marker::StaleMethodId.name()),
                },
                kind => self.read_java_frame(reader, *JAVA_KINDS.get(usize::from(kind))?)?,
            };
            frames.push(Frame { is_inexact, ..frame });
        }
        if !frames.is_empty() {
            frames.retain(|frame| !self.method(frame.method).owner.ends_with("PyriteProbe"));
            let site = self.intern(&frames).with_extra(extra);
            self.keys.insert(key, site);
        }
        Some(())
    }

    fn read_java_frame(&mut self, reader: &mut Reader<'_>, kind: FrameKind) -> Option<Frame> {
        let (bytecode_index, line, modifiers) =
            (reader.short()?.into(), reader.short()?.into(), reader.short()?);
        let names = [reader.text()?, reader.text()?, reader.text()?];
        let identity = names.into_iter().fold(Identity::new(0), Identity::with_bytes);
        let method = *self.java_methods.entry(identity).or_insert_with(|| {
            let [owner, name, signature] = names.map(decode_text);
            let owner = as_jvmti_spells(&owner);
            MethodId(self.methods.intern(Arc::new(Method { owner, name, signature, modifiers })))
        });
        Some(Frame { method, kind, line, bytecode_index, is_inexact: false })
    }

    /// `None` if there was no memory for its names.
    pub fn site(&mut self, key: SiteKey, resolver: &mut dyn Resolver) -> Option<SiteId> {
        if let Some(&site) = self.keys.get(&key) {
            return Some(site);
        }
        if self.is_incomplete || !self.has_room() {
            return None;
        }
        let (frame, is_lasting) = match key.site() {
            Site::Marker(name) => (self.marker(name), true),
            Site::Defined => (self.marker(Marker::Unknown.name()), false),
            Site::Code(code) => {
                let (method, kind) = resolver.code(code);
                (self.frame(method, kind), !matches!(code, Code::Unmapped(_)))
            }
        };
        let site = self.intern(&[frame]);
        if is_lasting {
            self.keys.insert(key, site);
        }
        Some(site)
    }

    /// Forgets which sites the keys stand for. No recorder may still count on its definitions.
    pub fn forget_keys(&mut self) {
        (self.keys, self.class_keys, self.java_methods, self.is_incomplete) = Default::default();
    }

    pub fn marker_site(&mut self, marker: Marker) -> SiteId {
        self.remark_site(marker.name())
    }

    pub fn remark_site(&mut self, text: &str) -> SiteId {
        let frame = self.marker(text);
        self.intern(&[frame])
    }

    /// The innermost `count` frames of a site.
    pub fn shortened(&mut self, site: SiteId, count: usize) -> SiteId {
        SiteId(self.sites.intern(self.frames(site)[..count].into()))
    }

    /// The id in this dictionary of a site of another.
    pub fn import(&mut self, from: &Self, site: SiteId) -> SiteId {
        let import = |frame: &Frame| {
            let method = Arc::clone(&from.methods.values[frame.method.0 as usize]);
            Frame { method: MethodId(self.methods.intern(method)), ..*frame }
        };
        let frames: Vec<Frame> = from.frames(site).iter().map(import).collect();
        self.intern(&frames).with_extra(site.extra())
    }

    pub fn frames(&self, site: SiteId) -> &[Frame] {
        &self.sites.values[site.index()]
    }

    pub fn method(&self, id: MethodId) -> &Method {
        &self.methods.values[id.0 as usize]
    }

    pub fn class(&self, key: SiteKey) -> Option<u32> {
        self.class_keys.get(&key).copied()
    }

    pub fn intern_class(&mut self, name: Arc<str>) -> u32 {
        self.classes.intern(name)
    }

    pub fn class_name(&self, class: u32) -> &Arc<str> {
        &self.classes.values[class as usize]
    }

    /// An estimate from the usual size of each kind of entry.
    pub fn bytes(&self) -> usize {
        self.keys.len() * 32
            + self.sites.values.len() * 112
            + (self.methods.values.len() + self.classes.values.len()) * 300
    }

    fn intern(&mut self, frames: &[Frame]) -> SiteId {
        self.longest_site = self.longest_site.max(frames.len());
        SiteId(self.sites.intern(frames.into()))
    }

    fn marker(&mut self, name: &str) -> Frame {
        self.frame(Method { name: name.to_owned(), ..Method::default() }, FrameKind::Marker)
    }

    fn frame(&mut self, method: Method, kind: FrameKind) -> Frame {
        Frame { method: MethodId(self.methods.intern(Arc::new(method))), kind, ..Frame::default() }
    }
}

/// A hidden class has a plus in its symbol where JVMTI, and so every other tool, shows a dot.
fn as_jvmti_spells(class: &str) -> String {
    class.replace("+0x", ".0x")
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn short(&mut self) -> Option<u16> {
        Some(u16::from_le_bytes(self.take(2)?.try_into().ok()?))
    }

    fn long(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.take(8)?.try_into().ok()?))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.short()?;
        self.take(length.into())
    }
}
