//! The chains of references that keep a few objects alive.
//!
//! Tagging each object with its parent would take one walk of the heap, but memory in proportion to it. So each walk
//! finds one more link of every chain, and only the links are tagged.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pyrite_core::hotspot::jni::{Jni, Local};
use pyrite_core::hotspot::jvmti::{Capability, Jvmti, Reference, ReferenceKind};
use pyrite_core::hotspot::vm::Vm;
use pyrite_core::store::decode_text;
use pyrite_formats::NameStyle;

use crate::log::log;

const LONGEST_PATH: usize = 16;
/// Marks the classes of references that do not keep their referent alive.
const WEAK_CLASS: i64 = -1;
/// As HotSpot numbers the fields of `Reference`, unless an interface of the subclass has constants.
const REFERENT: ReferenceKind = ReferenceKind::Field(0);

/// The first reference that a walk met to an object, whose tag is this link's index plus one.
#[derive(Clone, Copy)]
struct Link {
    kind: ReferenceKind,
    referrer_tag: i64,
}

struct Search<'a> {
    jvmti: Jvmti,
    jni: Jni<'a>,
    links: Vec<Option<Link>>,
}

/// For each object, what holds it: the nearest reference first, and last the root.
pub fn find(vm: &Vm, jni: Jni, objects: Vec<Local>, limit: Duration) -> Option<Vec<Vec<String>>> {
    static JVMTI: OnceLock<Option<Jvmti>> = OnceLock::new();
    let create = || vm.new_jvmti(&[]).ok().filter(|jvmti| jvmti.acquire(Capability::TagObjects).is_ok());
    let (jvmti, count) = ((*JVMTI.get_or_init(create))?, objects.len() as i64);
    let mut search = Search { jvmti, jni, links: vec![None; objects.len()] };
    search.tag_weak_classes(vm)?;
    // This drops our own references, which would be found as roots.
    (1..).zip(objects).for_each(|(tag, object)| jvmti.set_tag(&object, tag));

    let (began, mut walks) = (Instant::now(), 0);
    while walks < LONGEST_PATH && began.elapsed() < limit && search.has_open_ends() {
        walks += 1;
        if !search.walk(began + limit) {
            break;
        }
    }
    let (millis, is_late) = (began.elapsed().as_millis(), began.elapsed() >= limit);
    let cure =
        if is_late { ". That is its time limit: for whole paths raise it, as in paths=5s" } else { "" };
    log!(Info, "The search for paths paused the JVM {walks} times, for {millis} ms in all{cure}");
    let paths = (1..=count).map(|tag| search.describe(tag)).collect();
    for tag in (1..=search.links.len() as i64).chain([WEAK_CLASS]) {
        jvmti.tagged(jni, tag).iter().for_each(|object| jvmti.set_tag(object, 0));
    }
    Some(paths)
}

impl Search<'_> {
    fn tag_weak_classes(&self, vm: &Vm) -> Option<()> {
        let Self { jvmti, jni, .. } = *self;
        let (any, soft) = (
            vm.boot_class(jni, c"java/lang/ref/Reference")?,
            vm.boot_class(jni, c"java/lang/ref/SoftReference")?,
        );
        let is_weak = |class: &&Local| jni.is_subclass(class, &any) && !jni.is_subclass(class, &soft);
        jvmti.loaded_classes(jni).iter().filter(is_weak).for_each(|class| jvmti.set_tag(class, WEAK_CLASS));
        Some(())
    }

    fn has_open_ends(&self) -> bool {
        self.links.iter().any(Option::is_none)
    }

    /// Ends as soon as each open chain has one more link. Returns false if none got one.
    fn walk(&mut self, deadline: Instant) -> bool {
        let (links, mut visits) = (&mut self.links, 0_u32);
        let (known, open) = (links.len(), links.iter().filter(|link| link.is_none()).count());
        let mut left = open;
        _ = self.jvmti.follow_references(&mut |Reference {
                                                   kind,
                                                   target_tag,
                                                   referrer_class_tag,
                                                   referrer_tag,
                                               }| {
            visits = visits.wrapping_add(1);
            if left == 0 || visits.is_multiple_of(4096) && Instant::now() >= deadline {
                return ControlFlow::Break(());
            }
            if referrer_class_tag == WEAK_CLASS && kind == REFERENT {
                return ControlFlow::Continue(false);
            }
            if (1..=known as i64).contains(&target_tag) && links[target_tag as usize - 1].is_none() {
                let referrer_tag = referrer_tag.map_or(0, |tag| {
                    if *tag <= 0 {
                        // A static field is as good as a root, so its class needs no link of its own.
                        let is_static = matches!(kind, ReferenceKind::StaticField(_));
                        links.push(
                            is_static
                                .then_some(Link { kind: ReferenceKind::Root("the JVM"), referrer_tag: 0 }),
                        );
                        *tag = links.len() as i64;
                    }
                    *tag
                });
                links[target_tag as usize - 1] = Some(Link { kind, referrer_tag });
                left -= 1;
            }
            ControlFlow::Continue(true)
        });
        left < open
    }

    fn describe(&self, mut tag: i64) -> Vec<String> {
        let mut path = Vec::new();
        for _ in 0..LONGEST_PATH {
            let Some((link, name)) =
                self.links[tag as usize - 1].and_then(|link| Some((link, self.name(link)?)))
            else {
                break;
            };
            path.push(format!("held by {name}"));
            if matches!(link.kind, ReferenceKind::Root(_) | ReferenceKind::StaticField(_)) {
                path.dedup();
                return path;
            }
            tag = link.referrer_tag;
        }
        // The nodes of a linked list need be named only once.
        path.dedup();
        path.push("held by what was not found".to_owned());
        path
    }

    fn name(&self, Link { kind, referrer_tag }: Link) -> Option<String> {
        let Self { jvmti, jni, .. } = *self;
        let referrer = || jvmti.tagged(jni, referrer_tag).pop();
        let name = |class: &Local| {
            pyrite_formats::class_name(&decode_text(&jvmti.class_name(class)), NameStyle::default())
        };
        let field = |class: Local, index| {
            Some(format!("{}.{}", name(&class), decode_text(&jvmti.field_name(jni, &class, index)?)))
        };
        match kind {
            ReferenceKind::Root(what) => Some(what.to_owned()),
            ReferenceKind::StaticField(index) => Some(format!("static {}", field(referrer()?, index)?)),
            ReferenceKind::Field(index) => field(jni.class_of(&*referrer()?)?, index),
            ReferenceKind::Element | ReferenceKind::Internal => Some(name(&jni.class_of(&*referrer()?)?)),
        }
    }
}
