//! Interned frame names, each tested against the filters once.

use rustc_hash::FxHashMap;

use crate::model::{ClassId, Detail, Frame, FrameKind, Profile, Sample, Thread};
use crate::names;
use crate::view::{NameStyle, Pattern, View};

pub(crate) type LabelId = u32;
/// The line and the kind, as far as the spelling tells them apart.
type Place = (u32, Option<FrameKind>);
const UNSEEN: LabelId = LabelId::MAX;

/// What a frame stands for. Stored pages hold these numbers, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Category {
    Java = 0,
    Native = 1,
    Cpp = 2,
    Kernel = 3,
    Marker = 4,
    Thread = 5,
    Class = 6,
    ClassOutsideTlab = 7,
}

/// Which filters some frame of a stack has matched.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Matches {
    included: bool,
    excluded: bool,
}

impl Matches {
    pub fn and(self, other: Matches) -> Matches {
        Matches { included: self.included || other.included, excluded: self.excluded || other.excluded }
    }

    pub fn passes(self, view: &View) -> bool {
        !self.excluded && (self.included || view.include.is_empty())
    }
}

pub(crate) struct Label {
    pub text: String,
    pub category: Category,
    /// 0 unless the spelling is [`Spelling::Located`] or [`Spelling::Detailed`].
    pub line: u32,
    pub matches: Matches,
    /// Some of its frames are.
    pub is_inexact: bool,
}

/// Where a format departs from the view's name style.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// Every suffix, and `|` for the `;` of a descriptor.
    Collapsed,
    /// Dotted, with no suffix on a class.
    Text,
    /// No suffixes: the format has other means to show a frame's kind, or none.
    Bare,
    /// A suffix for the kernel only, and a label per line, which is kept beside the text.
    Located,
    /// As `Bare`, with a label for each line and tier.
    Detailed,
    /// Dotted, and with nothing that differs between two runs or between the calls of one method.
    Method,
}

pub(crate) struct Labels<'v> {
    view: &'v View,
    style: NameStyle,
    spelling: Spelling,
    labels: Vec<Label>,
    by_text: FxHashMap<(String, Category, Place), LabelId>,
    /// Eight slots, one per frame kind, for each method of the current profile.
    by_method: Vec<LabelId>,
    by_position: FxHashMap<Frame, LabelId>,
    by_class: FxHashMap<(ClassId, bool), LabelId>,
}

impl<'v> Labels<'v> {
    pub fn new(view: &'v View, spelling: Spelling) -> Self {
        let style = match spelling {
            Spelling::Text => NameStyle { dot: true, ..view.style },
            Spelling::Located => NameStyle { lines: false, ..view.style },
            Spelling::Method => {
                NameStyle { dot: true, norm: true, sig: view.style.sig, ..NameStyle::default() }
            }
            Spelling::Collapsed | Spelling::Bare | Spelling::Detailed => view.style,
        };
        Labels {
            view,
            style,
            spelling,
            labels: Vec::new(),
            by_text: FxHashMap::default(),
            by_method: Vec::new(),
            by_position: FxHashMap::default(),
            by_class: FxHashMap::default(),
        }
    }

    /// Must precede the first question about a profile, since ids mean something else in each.
    pub fn begin(&mut self, profile: &Profile) {
        self.by_method.clear();
        self.by_method.resize(profile.methods.len() * 8, UNSEEN);
        self.by_position.clear();
        self.by_class.clear();
    }

    pub fn all(&self) -> &[Label] {
        &self.labels
    }

    pub fn get(&self, id: LabelId) -> &Label {
        &self.labels[id as usize]
    }

    /// Without filters, it spares a look at the label.
    pub fn matches(&self, id: LabelId) -> Matches {
        if self.view.has_filters() { self.get(id).matches } else { Matches::default() }
    }

    pub fn frame(&mut self, profile: &Profile, frame: Frame) -> LabelId {
        let id = self.find_frame(profile, frame);
        if frame.is_inexact {
            self.labels[id as usize].is_inexact = true;
        }
        id
    }

    fn find_frame(&mut self, profile: &Profile, frame: Frame) -> LabelId {
        if self.style.lines
            || self.style.bci
            || self.spelling == Spelling::Located
            || self.spelling == Spelling::Detailed && frame.line != 0
        {
            if let Some(&id) = self.by_position.get(&frame) {
                return id;
            }
            let id = self.name_frame(profile, frame);
            self.by_position.insert(frame, id);
            return id;
        }
        let slot = frame.method.0 as usize * 8 + frame.kind as usize;
        if self.by_method[slot] == UNSEEN {
            self.by_method[slot] = self.name_frame(profile, frame);
        }
        self.by_method[slot]
    }

    pub fn thread(&mut self, thread: &Thread) -> LabelId {
        let text = names::thread_name(thread);
        let matches = self.test(&text).and(self.test(&thread.name));
        // One without an id is the same as a marker of that name, which is all that collapsed stacks make of it.
        self.intern(
            text,
            if thread.id() == 0 { Category::Marker } else { Category::Thread },
            (0, None),
            matches,
        )
    }

    /// The frame that follows a sample's stack: its class or, if it has neither, a marker.
    pub fn leaf(&mut self, profile: &Profile, sample: &Sample) -> Option<LabelId> {
        let Some(class) = sample.class else {
            return sample.stack.is_none().then(|| self.marker("[unknown]"));
        };
        let outside_tlab = matches!(sample.detail, Detail::Object { outside_tlab: true, .. });
        if let Some(&id) = self.by_class.get(&(class, outside_tlab)) {
            return Some(id);
        }
        let mut text = names::class_name(&profile.classes[class.0 as usize], self.style);
        let matches = self.test(&text).and(self.test(&text.replace('.', "/")));
        if self.spelling == Spelling::Collapsed && (self.style.ann || !self.style.dot) {
            text.push_str(if outside_tlab { "_[k]" } else { "_[i]" });
        }
        let apart = outside_tlab && !matches!(self.spelling, Spelling::Text | Spelling::Method);
        let id = self.intern(
            text,
            if apart { Category::ClassOutsideTlab } else { Category::Class },
            (0, None),
            matches,
        );
        self.by_class.insert((class, outside_tlab), id);
        Some(id)
    }

    pub fn marker(&mut self, text: &str) -> LabelId {
        self.intern(text.to_owned(), Category::Marker, (0, None), self.test(text))
    }

    fn name_frame(&mut self, profile: &Profile, frame: Frame) -> LabelId {
        let method = profile.method(frame.method);
        let mut text = names::frame_name(method, frame, self.style);
        let mut matches = if frame.kind.is_java() { self.test_java(&text) } else { self.test(&text) };
        if self.spelling == Spelling::Collapsed && self.style.sig && method.signature.contains(';') {
            text = text.replace(&method.signature, &method.signature.replace(';', "|"));
        }
        let has_suffix = match self.spelling {
            Spelling::Collapsed | Spelling::Text => self.style.ann || frame.kind == FrameKind::Kernel,
            Spelling::Located | Spelling::Method => frame.kind == FrameKind::Kernel,
            Spelling::Bare | Spelling::Detailed => false,
        };
        if has_suffix {
            text.push_str(names::kind_suffix(frame.kind));
            matches = matches.and(self.test(&text));
        }
        let category = match frame.kind {
            FrameKind::Native => Category::Native,
            FrameKind::Cpp => Category::Cpp,
            FrameKind::Kernel => Category::Kernel,
            FrameKind::Marker if names::is_thread_name(&text) => Category::Thread,
            FrameKind::Marker => Category::Marker,
            _ => Category::Java,
        };
        let place = match self.spelling {
            Spelling::Located => (frame.line, None),
            Spelling::Detailed if frame.kind.is_java() => (frame.line, Some(frame.kind)),
            _ => (0, None),
        };
        self.intern(text, category, place, matches)
    }

    /// A method's packages may be spelt with dots or with slashes, whichever the output has.
    fn test_java(&self, name: &str) -> Matches {
        if !self.view.has_filters() {
            return Matches::default();
        }
        let end = name.split('(').next().and_then(|qualified| qualified.rfind('.'));
        let (class, method) =
            name.split_at(end.map_or(0, |end| names::without_hidden_tail(&name[..end]).len()));
        let spellings =
            [class.replace('/', "."), class.replace('.', "/")].map(|class| self.test(&(class + method)));
        spellings[0].and(spellings[1])
    }

    fn test(&self, name: &str) -> Matches {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        Matches { included: any(&self.view.include), excluded: any(&self.view.exclude) }
    }

    fn intern(&mut self, text: String, category: Category, place: Place, matches: Matches) -> LabelId {
        *self.by_text.entry((text, category, place)).or_insert_with_key(|(text, ..)| {
            self.labels.push(Label {
                text: text.clone(),
                category,
                line: place.0,
                matches,
                is_inexact: false,
            });
            self.labels.len() as LabelId - 1
        })
    }

    /// Each label's place in alphabetical order.
    pub fn ranks(&self) -> Vec<u32> {
        let mut sorted: Vec<LabelId> = (0..self.labels.len() as LabelId).collect();
        sorted
            .sort_unstable_by_key(|&id| (&self.get(id).text, self.get(id).category as u8, self.get(id).line));
        let mut ranks = vec![0; sorted.len()];
        for (rank, id) in sorted.into_iter().enumerate() {
            ranks[id as usize] = rank as u32;
        }
        ranks
    }
}
