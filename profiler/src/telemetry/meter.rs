//! The CPU time of the process while a window was open.

use pyrite_core::os::usage;
use pyrite_formats::Profile;
use pyrite_formats::model::{CpuUsage, Note, NoteKind};

#[derive(Default)]
pub struct Meter {
    /// `None` while it stands still.
    start: Option<CpuUsage>,
    earlier: CpuUsage,
}

impl Meter {
    pub fn started() -> Self {
        Self { start: Some(usage::measure()), ..Self::default() }
    }

    pub fn pause(&mut self) {
        (self.earlier, self.start) = (self.read(), None);
    }

    pub fn resume(&mut self) {
        self.start.get_or_insert_with(usage::measure);
    }

    pub fn read(&self) -> CpuUsage {
        self.start.map_or(self.earlier, |start| self.earlier.plus(usage::measure().since(start)))
    }

    /// Reads it, and begins anew.
    pub fn take(&mut self) -> CpuUsage {
        let earlier = std::mem::take(&mut self.earlier);
        let Some(start) = &mut self.start else { return earlier };
        let now = usage::measure();
        earlier.plus(now.since(std::mem::replace(start, now)))
    }

    /// Adds a reading to the window that it was taken for.
    pub fn note(usage: CpuUsage, profile: &mut Profile) {
        profile.notes.push(Note { time_nanos: profile.duration_nanos, kind: NoteKind::CpuUsage(usage) });
    }
}
