//! Sorts samples by what the JVM was doing.

use crate::analysis::activity::{GC, JIT, activity_named};
use crate::model::{Frame, FrameKind, Method, MethodId, Profile, StackId, StackNode};

/// Puts each sample under a root frame for its category.
pub fn classify(profile: &mut Profile) {
    let by_method: Vec<_> = profile.methods.iter().map(activity).collect();
    let mut activities: Vec<Option<&str>> = Vec::with_capacity(profile.stacks.len());
    for node in &profile.stacks {
        let inherited = node.parent.and_then(|parent| activities[parent.0 as usize]);
        // Whatever a compiler or collector thread does is that work.
        let is_final = matches!(inherited, Some(GC | JIT));
        activities.push(if is_final {
            inherited
        } else {
            by_method[node.frame.method.0 as usize].or(inherited)
        });
    }

    let old = std::mem::take(&mut profile.stacks);
    let mut roots: Vec<(&str, StackId)> = Vec::new();
    let mut copies = rustc_hash::FxHashMap::<(StackId, StackId), StackId>::default();
    for sample in profile.series.iter_mut().flat_map(|series| &mut series.samples) {
        let Some(leaf) = sample.stack else { continue };
        let frame = old[leaf.0 as usize].frame;
        let name = &profile.methods[frame.method.0 as usize];
        let (category, kind) = match activities[leaf.0 as usize] {
            Some(activity) => (activity, FrameKind::Native),
            None => category_of_leaf(name, frame.kind),
        };
        let mut push = |parent, frame| {
            profile.stacks.push(StackNode { parent, frame });
            StackId(profile.stacks.len() as u32 - 1)
        };
        let root =
            roots.iter().find(|(known, _)| *known == category).map(|&(_, root)| root).unwrap_or_else(|| {
                profile.methods.push(Method { name: category.into(), ..Method::default() });
                let root = push(
                    None,
                    Frame { method: MethodId(profile.methods.len() as u32 - 1), kind, ..Frame::default() },
                );
                roots.push((category, root));
                root
            });
        let ancestors = std::iter::successors(Some(leaf), |node| old[node.0 as usize].parent);
        let missing: Vec<_> =
            ancestors.clone().take_while(|&node| !copies.contains_key(&(root, node))).collect();
        let mut copy = ancestors.clone().nth(missing.len()).map_or(root, |node| copies[&(root, node)]);
        for node in missing.into_iter().rev() {
            copy = push(Some(copy), old[node.0 as usize].frame);
            copies.insert((root, node), copy);
        }
        sample.stack = Some(copy);
    }
}

fn activity(method: &Method) -> Option<&'static str> {
    activity_named(&method.name).or_else(|| activity_named(&format!("{}.{}", method.owner, method.name)))
}

/// The category, and the kind of frame that gives it its colour.
fn category_of_leaf(method: &Method, kind: FrameKind) -> (&'static str, FrameKind) {
    match (kind, method.name.as_str()) {
        (FrameKind::Interpreted, _) | (_, "Interpreter") => ("[Interpreter]", FrameKind::Native),
        (FrameKind::C1Compiled, _) => ("[c1_comp]", FrameKind::C1Compiled),
        (FrameKind::Compiled | FrameKind::Inlined, _) => ("[c2_comp]", FrameKind::Inlined),
        (_, "vtable stub" | "itable stub") => ("[vtable_stubs]", FrameKind::Native),
        (_, name) if name.starts_with("I2C/C2I") || name.starts_with("C2I") => {
            ("[c2i_adapter]", FrameKind::Inlined)
        }
        (FrameKind::Native | FrameKind::Cpp | FrameKind::Marker, _)
            if method.owner.is_empty() || method.owner.starts_with("libjvm.") =>
        {
            ("[vm]", FrameKind::Native)
        }
        _ => ("[native]", FrameKind::Native),
    }
}
