//! References to Java objects. None of these functions runs Java code.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::null_mut;

use jni_sys::jobject;

use super::Jni;
use crate::hotspot::vm::Vm;
use crate::os::memory::Address;

/// A reference that somebody else owns, or null. It is an argument from the JVM as it stands, and what the owning
/// types lend. It cannot be copied, so it ends with its owner.
#[repr(transparent)]
pub struct Object<'a>(jobject, PhantomData<&'a ()>);

/// A local reference of ours, which is never null. Dropping it deletes it.
pub struct Local<'a>(Jni<'a>, Object<'a>);

/// Keeps its object alive, and is valid on every thread. Dropping it deletes it.
pub struct Global(Object<'static>);

/// Like a [`Global`], but does not keep its object alive.
pub struct Weak(jobject);

// SAFETY: a global reference may be used and deleted on any thread.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}
// SAFETY: as above.
unsafe impl Send for Weak {}

impl Object<'_> {
    pub const NULL: Self = Self(null_mut(), PhantomData);

    /// Where the reference itself points, which for a local one holds the object's present address.
    pub fn handle(&self) -> Address {
        Address::of(self.0)
    }

    pub fn non_null(&self) -> Option<&Self> {
        (!self.0.is_null()).then_some(self)
    }

    pub(in crate::hotspot) fn raw(&self) -> jobject {
        self.0
    }
}

impl Default for Object<'_> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<'a> Local<'a> {
    /// `None` for null.
    ///
    /// # Safety
    /// `raw` is null or a new local reference of this thread, which nothing else deletes.
    pub(in crate::hotspot) unsafe fn from_raw(jni: Jni<'a>, raw: jobject) -> Option<Self> {
        (!raw.is_null()).then(|| Self(jni, Object(raw, PhantomData)))
    }

    /// For the result of a native method. The JVM deletes the reference as that returns.
    pub fn into_result(self) -> Object<'a> {
        Object(ManuallyDrop::new(self).raw(), PhantomData)
    }
}

impl<'a> Deref for Local<'a> {
    type Target = Object<'a>;

    fn deref(&self) -> &Object<'a> {
        &self.1
    }
}

impl Deref for Global {
    type Target = Object<'static>;

    fn deref(&self) -> &Object<'static> {
        &self.0
    }
}

impl Drop for Local<'_> {
    fn drop(&mut self) {
        call!(self.0, DeleteLocalRef, self.raw());
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        Vm::get().and_then(|vm| vm.with_jni(|jni| call!(jni, DeleteGlobalRef, self.raw())));
    }
}

impl Drop for Weak {
    fn drop(&mut self) {
        Vm::get().and_then(|vm| vm.with_jni(|jni| call!(jni, DeleteWeakGlobalRef, self.0)));
    }
}

impl<'a> Jni<'a> {
    /// Takes over what a JNI function has just returned.
    pub(super) fn owned(self, result: jobject) -> Option<Local<'a>> {
        // SAFETY: each JNI function that returns an object makes a new local reference for it.
        self.checked(unsafe { Local::from_raw(self, result) })?
    }

    /// Declares that so many references are held at once. Otherwise -Xcheck:jni takes them for a leak.
    pub fn expect_locals(self, count: usize) {
        self.checked(call!(self, EnsureLocalCapacity, count as i32 + 64));
    }

    pub fn local(self, object: &Object) -> Option<Local<'a>> {
        self.owned(call!(self, NewLocalRef, object.raw()))
    }

    pub fn global(self, object: &Object) -> Option<Global> {
        let raw = call!(self, NewGlobalRef, object.raw());
        (!raw.is_null()).then(|| Global(Object(raw, PhantomData)))
    }

    pub fn weak(self, object: &Object) -> Option<Weak> {
        self.checked(call!(self, NewWeakGlobalRef, object.raw())).filter(|raw| !raw.is_null()).map(Weak)
    }

    /// `None` if the object is gone.
    pub fn upgrade(self, weak: &Weak) -> Option<Local<'a>> {
        self.owned(call!(self, NewLocalRef, weak.0))
    }

    /// Asking does not keep the object alive.
    pub fn is_collected(self, weak: &Weak) -> bool {
        call!(self, IsSameObject, weak.0, null_mut())
    }

    pub fn is_same(self, left: &Object, right: &Object) -> bool {
        call!(self, IsSameObject, left.raw(), right.raw())
    }
}
