//! The few JNI calls that we make. A Java exception is cleared and becomes `None`.
//!
//! JNI trusts its caller, so each function here checks that an object is of the class that the call needs. The types
//! in `references` keep a reference from outliving its thread, its native call or its deletion.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;

use jni_sys::JNIEnv;

use crate::os::memory::Address;

/// The calling thread's JNI interface, for the length of one call from the JVM. It is not `Send`, and it is a callback's
/// `JNIEnv*` as it stands.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jni<'a>(*mut JNIEnv, PhantomData<&'a ()>);

macro_rules! call {
    ($jni:expr, $function:ident $(, $argument:expr)*) => {
        // SAFETY: the interface is this thread's. References are valid by their types, and the function that
        // makes the call has checked their classes.
        unsafe { ((**$jni.0).v1_2.$function)($jni.0 $(, $argument)*) }
    };
}

mod calls;
mod classes;
mod descriptor;
mod fields;
mod references;
mod values;

pub use calls::Exception;
pub use descriptor::Argument;
pub use fields::{FieldOffsets, IntField, LongField, ObjectField};
pub use references::{Global, Local, Object, Weak};
pub use values::ObjectArray;

impl Jni<'_> {
    /// # Safety
    /// `env` is the calling thread's `JNIEnv*`, and the thread stays in the JVM for the result's lifetime.
    pub unsafe fn from_raw(env: *mut c_void) -> Self {
        Self(env.cast(), PhantomData)
    }

    pub fn address(self) -> Address {
        Address::of(self.0)
    }

    pub fn java_vm(self) -> *mut jni_sys::JavaVM {
        let mut vm = std::ptr::null_mut();
        call!(self, GetJavaVM, &mut vm);
        vm
    }

    /// With one pending, few calls are allowed. In a callback it is the application's, and not ours to clear.
    pub fn has_exception(self) -> bool {
        call!(self, ExceptionCheck)
    }

    fn checked<T>(self, result: T) -> Option<T> {
        if self.has_exception() {
            call!(self, ExceptionClear);
            return None;
        }
        Some(result)
    }

    /// # Safety
    /// `function` is a JNI function of the method's type.
    pub unsafe fn bind(self, class: &Object, name: &CStr, signature: &CStr, function: Address) -> Option<()> {
        let [name, signature] = [name, signature].map(|text| text.as_ptr().cast_mut());
        let method = jni_sys::JNINativeMethod { name, signature, fnPtr: function.as_ptr() };
        let class = self.as_class(class)?;
        self.checked(call!(self, RegisterNatives, class, &method, 1)).filter(|&error| error == 0).map(drop)
    }
}
