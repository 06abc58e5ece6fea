//! JVMTI for rewriting classes.

use std::ffi::c_char;
use std::ptr::null_mut;

use super::{Jvmti, JvmtiError};
use crate::hotspot::jni::{Jni, Object};

/// After the environments: the class if it is being redefined, its loader, name and protection domain, the
/// class file, and where to put another.
pub type ClassFileHook = unsafe extern "system" fn(
    Jvmti,
    Jni,
    Object,
    Object,
    *const c_char,
    Object,
    i32,
    *const u8,
    *mut i32,
    *mut *mut u8,
);

impl Jvmti {
    pub fn is_modifiable(self, class: Object) -> bool {
        let mut answer = 0;
        call!(self, 45, class => Object, &mut answer => *mut u8).is_ok() && answer != 0
    }

    /// Sends each class's original file through the hooks again. All change, or none.
    pub fn retransform(self, classes: &[Object]) -> Result<(), JvmtiError> {
        call!(self, 152, classes.len() as i32 => i32, classes.as_ptr() => *const Object)
    }

    /// A copy that the JVM will free, with its length.
    pub fn hand_over(self, bytes: &[u8]) -> Option<(i32, *mut u8)> {
        let (length, mut copy) = (i32::try_from(bytes.len()).ok()?, null_mut());
        call!(self, 46, length.into() => i64, &mut copy => *mut *mut u8).ok()?;
        // SAFETY: JVMTI allocated that many bytes.
        unsafe { copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Some((length, copy))
    }
}
