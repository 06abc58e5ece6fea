//! What a recording wants besides its events, and the part of a stack that follows from it.

use std::borrow::Cow;

use pyrite_formats::model::FrameKind;
use pyrite_options::{RateLimits, StackDepth};

use super::dictionary::{Dictionary, SiteId};
use super::{Extra, Extras, LiveQuery, Marker};

#[derive(Clone, Copy, Default)]
pub struct Interest {
    pub depth: StackDepth,
    /// The recording asked for an engine that has none, so those that another recording's engine gives are cut.
    pub omits_kernel_frames: bool,
    /// It wants the notes of `begin` and `end`.
    pub marks_windows: bool,
    pub live: LiveQuery,
    /// Its totals are to have only the native blocks that were not freed.
    pub finds_leaks: bool,
    pub extras: Extras,
    pub rate_limits: RateLimits,
}

impl Interest {
    /// The part of a stack that the recording wants. Both are leaf first.
    pub(super) fn trim<'a>(&self, sites: &'a [SiteId], dictionary: &mut Dictionary) -> Cow<'a, [SiteId]> {
        if sites.iter().all(|site| site.extra().is_none()) {
            return self.cut(sites, dictionary);
        }
        let is_wanted = |extra| self.extras.has(extra);
        let find = |extra| sites.iter().copied().find(|site| site.extra() == Some(extra) && is_wanted(extra));
        let plain: Vec<_> = sites.iter().copied().filter(|site| site.extra().is_none()).collect();
        let mut stack = self.cut(&plain, dictionary).into_owned();
        // The walk cannot tell a compiler thread from another, so this frame is also its proof.
        let is_compiler = |&site: &SiteId| {
            let names = dictionary.frames(site).iter().map(|frame| &dictionary.method(frame.method).name);
            names.into_iter().any(|name| name.ends_with("Compiler::compile_method"))
        };
        if let Some(task) = find(Extra::CompileTask)
            && let Some(position) = stack.iter().position(is_compiler)
        {
            stack.insert(position, task);
        }
        let [leaves, roots] = [[Extra::Address, Extra::Receiver], [Extra::Policy, Extra::Cpu]]
            .map(|extras| extras.into_iter().filter_map(find));
        leaves.chain(stack).chain(roots).collect()
    }

    fn cut<'a>(&self, sites: &'a [SiteId], dictionary: &mut Dictionary) -> Cow<'a, [SiteId]> {
        let is_omitted = |&&site: &&SiteId| {
            self.omits_kernel_frames
                && dictionary.frames(site).first().is_some_and(|it| it.kind == FrameKind::Kernel)
        };
        let wanted = &sites[sites.iter().take_while(is_omitted).count()..];
        // The walk counted the kernel's frames too, so they decide whether it was cut.
        let limit = self.depth.limit as usize;
        if sites.len() * dictionary.longest_site <= limit
            || sites.iter().map(|&site| dictionary.frames(site).len()).sum::<usize>() <= limit
        {
            return Cow::Borrowed(wanted);
        }
        let (mut top, mut room) = (Vec::new(), self.depth.keep as usize);
        for &site in wanted {
            let length = dictionary.frames(site).len();
            match length.min(room) {
                0 => {}
                kept if kept < length => top.push(dictionary.shortened(site, kept)),
                _ => top.push(site),
            }
            room -= length.min(room);
        }
        top.push(dictionary.marker_site(Marker::Truncated));
        Cow::Owned(top)
    }
}
