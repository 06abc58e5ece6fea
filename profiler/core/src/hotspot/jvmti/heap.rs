//! JVMTI for following the references in the heap.

use std::ffi::c_void;
use std::ops::ControlFlow;
use std::ptr::null_mut;

use super::{Jvmti, JvmtiError};
use crate::hotspot::jni::{Jni, Local, Object};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReferenceKind {
    /// With an index for [`Jvmti::field_name`].
    Field(usize),
    StaticField(usize),
    Element,
    /// From a class to its loader or a constant, and the like.
    Internal,
    Root(&'static str),
}

/// An object without a tag has 0.
pub struct Reference<'a> {
    pub kind: ReferenceKind,
    pub target_tag: i64,
    pub referrer_class_tag: i64,
    /// `None` for a root.
    pub referrer_tag: Option<&'a mut i64>,
}

/// Says whether to go on through the reference's target.
type Visit<'a> = &'a mut dyn FnMut(Reference) -> ControlFlow<(), bool>;

impl Jvmti {
    pub fn set_tag(self, object: &Object, tag: i64) {
        _ = call!(self, SetTag(object.raw(), tag));
    }

    pub fn tagged<'a>(self, jni: Jni<'a>, tag: i64) -> Vec<Local<'a>> {
        self.objects(jni, |count, items| call!(self, GetObjectsWithTags(1, &tag, count, items, null_mut())))
    }

    /// Visits references from the roots on, while the JVM is paused. So `visit` must not call into it.
    pub fn follow_references(self, mut visit: Visit) -> Result<(), JvmtiError> {
        let mut callbacks = [0; 16];
        callbacks[1] = on_reference as *const () as usize;
        call!(self, FollowReferences(0, null_mut(), null_mut(), &callbacks, (&raw mut visit).cast()))
    }

    /// Indexes count the fields of all the class's interfaces first, and then those from `Object` down to the class.
    pub fn field_name(self, jni: Jni, class: &Object, index: usize) -> Option<Vec<u8>> {
        let mut classes: Vec<_> =
            std::iter::successors(jni.local(class), |class| jni.superclass(class)).collect();
        let own = classes.len();
        let mut visited = 0;
        while let Some(class) = classes.get(visited) {
            let direct = self.objects(jni, |count, items| {
                call!(self, GetImplementedInterfaces(class.raw(), count, items))
            });
            jni.expect_locals(classes.len() + direct.len());
            for interface in direct {
                if !classes.iter().any(|known| jni.is_same(known, &interface)) {
                    classes.push(interface);
                }
            }
            visited += 1;
        }
        let fields =
            |class: &Local| self.list(|count, items| call!(self, GetClassFields(class.raw(), count, items)));
        let in_order = classes[own..].iter().chain(classes[..own].iter().rev());
        let (class, field) =
            in_order.flat_map(|class| fields(class).into_iter().map(move |it| (class, it))).nth(index)?;
        let mut name = null_mut();
        call!(self, GetFieldName(class.raw(), field, &mut name, null_mut(), null_mut())).ok()?;
        Some(self.take_text(name))
    }
}

/// A `jvmtiHeapReferenceCallback`, whose data is a [`Visit`].
unsafe extern "system" fn on_reference(
    kind: u32,
    index: *const i32,
    _class_tag: i64,
    referrer_class_tag: i64,
    _size: i64,
    target_tag: *mut i64,
    referrer_tag: *mut i64,
    _length: i32,
    visit: *mut c_void,
) -> i32 {
    const VISIT_OBJECTS: i32 = 0x100;
    const VISIT_ABORT: i32 = 0x8000;
    // SAFETY: the JVM passes an index for a field, the target's tag, and null or the referrer's tag. `visit` is what
    // `follow_references` gave it, whose thread waits meanwhile.
    let outcome = crate::os::catch_panic(|| unsafe {
        let kind = match kind {
            2 => ReferenceKind::Field(*index as usize),
            3 => ReferenceKind::Element,
            8 => ReferenceKind::StaticField(*index as usize),
            ..21 => ReferenceKind::Internal,
            21 | 25 => ReferenceKind::Root("a JNI reference"),
            24 => ReferenceKind::Root("a local variable"),
            26 => ReferenceKind::Root("a running thread"),
            _ => ReferenceKind::Root("the JVM"),
        };
        let target_tag = *target_tag;
        (*visit.cast::<Visit>())(Reference {
            kind,
            target_tag,
            referrer_class_tag,
            referrer_tag: referrer_tag.as_mut(),
        })
    });
    match outcome {
        Some(ControlFlow::Continue(true)) => VISIT_OBJECTS,
        Some(ControlFlow::Continue(false)) => 0,
        _ => VISIT_ABORT,
    }
}
