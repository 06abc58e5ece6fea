//! Moves text and arrays across. What is null, or of another class, reads as empty.

use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;

use super::{Jni, Local, Object};

/// An array of references.
pub struct ObjectArray<'a> {
    jni: Jni<'a>,
    array: Local<'a>,
    pub length: usize,
}

impl<'a> ObjectArray<'a> {
    pub fn new(jni: Jni<'a>, array: Local<'a>) -> Option<Self> {
        let is_array = jni.is_basic(&array, |basic| &basic.object_array);
        let length = is_array.then(|| call!(jni, GetArrayLength, array.raw()))? as usize;
        Some(Self { jni, array, length })
    }

    pub fn get(&self, index: usize) -> Option<Local<'a>> {
        let index = (index < self.length).then_some(index as i32)?;
        self.jni.owned(call!(self.jni, GetObjectArrayElement, self.array.raw(), index))
    }
}

impl<'a> Jni<'a> {
    pub fn string(self, text: &str) -> Option<Local<'a>> {
        let units: Vec<u16> = text.encode_utf16().collect();
        self.owned(call!(self, NewString, units.as_ptr(), units.len().try_into().ok()?))
    }

    pub fn text(self, string: &Object) -> String {
        if !self.is_basic(string, |basic| &basic.string) {
            return String::new();
        }
        let mut units = vec![0; call!(self, GetStringLength, string.raw()) as usize];
        call!(self, GetStringRegion, string.raw(), 0, units.len() as i32, units.as_mut_ptr());
        self.checked(String::from_utf16_lossy(&units)).unwrap_or_default()
    }

    pub fn bytes(self, array: &Object) -> Vec<u8> {
        if !self.is_basic(array, |basic| &basic.byte_array) {
            return Vec::new();
        }
        let mut bytes = vec![0_u8; call!(self, GetArrayLength, array.raw()) as usize];
        call!(self, GetByteArrayRegion, array.raw(), 0, bytes.len() as i32, bytes.as_mut_ptr().cast());
        self.checked(bytes).unwrap_or_default()
    }

    pub fn byte_array(self, bytes: &[u8]) -> Option<Local<'a>> {
        let length = i32::try_from(bytes.len()).ok()?;
        let array = self.owned(call!(self, NewByteArray, length))?;
        call!(self, SetByteArrayRegion, array.raw(), 0, length, bytes.as_ptr().cast());
        self.checked(array)
    }

    pub fn byte_arrays(self, rows: &[Vec<u8>]) -> Option<Local<'a>> {
        let (length, class) = (rows.len().try_into().ok()?, &self.basic_classes()?.byte_array);
        let array = self.owned(call!(self, NewObjectArray, length, class.raw(), null_mut()))?;
        for (index, row) in (0..).zip(rows) {
            let row = self.byte_array(row)?;
            self.checked(call!(self, SetObjectArrayElement, array.raw(), index, row.raw()))?;
        }
        Some(array)
    }

    /// Leaves out null elements, and those for which `map` gives nothing.
    pub fn map_elements<T>(self, array: &Object, map: impl Fn(&Object) -> Option<T>) -> Vec<T> {
        if !self.is_basic(array, |basic| &basic.object_array) {
            return Vec::new();
        }
        let element = |index| map(&*self.owned(call!(self, GetObjectArrayElement, array.raw(), index))?);
        (0..call!(self, GetArrayLength, array.raw())).filter_map(element).collect()
    }

    /// A `ByteBuffer` over the word.
    pub fn direct_buffer(self, word: &'static AtomicU64) -> Option<Local<'a>> {
        // SAFETY: the interface is this thread's, and the memory is never freed.
        self.owned(unsafe { ((**self.0).v1_4.NewDirectByteBuffer)(self.0, word.as_ptr().cast(), 8) })
    }
}
