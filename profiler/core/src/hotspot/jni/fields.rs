//! Reads and writes fields. Reading runs no Java code, so a callback may do it.

use std::ffi::CStr;

use jni_sys::{jfieldID, jvalue};

use super::{Global, Jni, Local, Object};
use crate::hotspot::tables::Tables;
use crate::hotspot::vm::Vm;
use crate::os::guarded::Guarded;
use crate::os::memory::Address;

/// An instance field, with the class whose objects have it.
struct Field {
    class: Global,
    id: usize,
}

pub struct LongField(Field);

pub struct IntField(Field);

pub struct ObjectField(Field);

impl Field {
    fn find(jni: Jni, class: &Object, name: &CStr, signature: &CStr) -> Option<Self> {
        let id =
            jni.checked(call!(jni, GetFieldID, jni.as_class(class)?, name.as_ptr(), signature.as_ptr()))?;
        Some(Self { class: jni.global(class)?, id: id as usize })
    }

    fn id_in(&self, jni: Jni, object: &Object) -> Option<jfieldID> {
        call!(jni, IsInstanceOf, object.non_null()?.raw(), self.class.raw()).then_some(self.id as jfieldID)
    }
}

impl LongField {
    pub fn find(jni: Jni, class: &Object, name: &CStr) -> Option<Self> {
        Field::find(jni, class, name, c"J").map(Self)
    }

    pub fn get(&self, jni: Jni, object: &Object) -> Option<i64> {
        Some(call!(jni, GetLongField, object.raw(), self.0.id_in(jni, object)?))
    }
}

impl IntField {
    pub fn find(jni: Jni, class: &Object, name: &CStr) -> Option<Self> {
        Field::find(jni, class, name, c"I").map(Self)
    }

    pub fn get(&self, jni: Jni, object: &Object) -> Option<i32> {
        Some(call!(jni, GetIntField, object.raw(), self.0.id_in(jni, object)?))
    }
}

impl ObjectField {
    /// A field of a class of the boot loader, which this initialises. `kind` is its descriptor.
    pub fn find(jni: Jni, class: &CStr, name: &CStr, kind: &CStr) -> Option<Self> {
        let class = Vm::get().filter(|_| is_reference(kind))?.boot_class(jni, class)?;
        Field::find(jni, &class, name, kind).map(Self)
    }

    /// Whether the object has this field.
    pub fn is_in(&self, jni: Jni, object: &Object) -> bool {
        self.0.id_in(jni, object).is_some()
    }

    pub fn get<'a>(&self, jni: Jni<'a>, object: &Object) -> Option<Local<'a>> {
        jni.owned(call!(jni, GetObjectField, object.raw(), self.0.id_in(jni, object)?))
    }
}

fn is_reference(descriptor: &CStr) -> bool {
    matches!(descriptor.to_bytes().first(), Some(b'L' | b'['))
}

impl<'a> Jni<'a> {
    /// Initialises the class. `kind` is the field's descriptor.
    pub fn static_object(self, class: &Object, name: &CStr, kind: &CStr) -> Option<Local<'a>> {
        let class = self.as_class(class).filter(|_| is_reference(kind))?;
        let field = self.checked(call!(self, GetStaticFieldID, class, name.as_ptr(), kind.as_ptr()))?;
        self.owned(call!(self, GetStaticObjectField, class, field))
    }

    /// Initialises the class, or waits for the thread that is doing so.
    pub fn set_static_int(self, class: &Object, name: &CStr, value: i32) -> Option<()> {
        let class = self.as_class(class)?;
        let field = self.checked(call!(self, GetStaticFieldID, class, name.as_ptr(), c"I".as_ptr()))?;
        call!(self, SetStaticIntField, class, field, value);
        Some(())
    }
}

/// Asks `Unsafe`, which unlike JVMTI answers for a class that is not linked yet.
pub struct FieldOffsets<'a> {
    jni: Jni<'a>,
    instance: Local<'a>,
    /// Where a `Class` object has its `Klass*`.
    klass_offset: u64,
}

impl<'a> FieldOffsets<'a> {
    pub(in crate::hotspot) fn new(jni: Jni<'a>, tables: &Tables, memory: Guarded) -> Option<Self> {
        let class = jni.class(c"jdk/internal/misc/Unsafe")?;
        Some(Self {
            jni,
            instance: jni.static_object(&class, c"theUnsafe", c"Ljdk/internal/misc/Unsafe;")?,
            klass_offset: tables.value(memory, "java_lang_Class::_klass_offset").ok()?,
        })
    }

    pub fn of(&self, class: &Object, field: &str) -> Option<u64> {
        let (name, signature) = (self.jni.string(field)?, c"(Ljava/lang/Class;Ljava/lang/String;)J");
        let arguments = [class.argument(), name.argument()];
        self.jni
            .call_long(&self.instance, c"objectFieldOffset", signature, &arguments)
            .map(|offset| offset as u64)
    }

    /// The JVM's own structure for the class.
    pub fn klass(&self, class: &Object) -> Option<Address> {
        let Self { jni, ref instance, klass_offset } = *self;
        let method = jni.method(&*jni.class_of(instance)?, c"getLong", c"(Ljava/lang/Object;J)J")?;
        let arguments = [jvalue { l: jni.as_class(class)? }, jvalue { j: klass_offset as i64 }];
        jni.checked(Address(call!(jni, CallLongMethodA, instance.raw(), method, arguments.as_ptr()) as u64))
    }
}
