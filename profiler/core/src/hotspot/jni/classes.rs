//! Finding and defining classes, and asking for an object's. Names are spelled with slashes.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::OnceLock;

use jni_sys::jclass;

use super::{Argument, Global, Jni, Local, Object};
use crate::hotspot::vm::Vm;

/// The classes that objects are checked against most.
pub(super) struct Basic {
    pub class: Global,
    pub string: Global,
    pub byte_array: Global,
    pub object_array: Global,
}

impl<'a> Jni<'a> {
    /// They are taken from new instances, since `FindClass` may ask a loader of the application.
    pub(super) fn basic_classes(self) -> Option<&'static Basic> {
        static BASIC: OnceLock<Basic> = OnceLock::new();
        BASIC.get().or_else(|| {
            let class_of = |object: &Object| self.global(&*self.class_of(object)?);
            let string = class_of(&*self.string("")?)?;
            let root = self.owned(call!(self, GetSuperclass, string.raw()))?;
            let basic = Basic {
                class: class_of(&string)?,
                byte_array: class_of(&*self.byte_array(&[])?)?,
                object_array: class_of(&*self.owned(call!(
                    self,
                    NewObjectArray,
                    0,
                    root.raw(),
                    null_mut()
                ))?)?,
                string,
            };
            Some(BASIC.get_or_init(|| basic))
        })
    }

    /// False for null.
    pub(super) fn is_basic(self, object: &Object, class: fn(&Basic) -> &Global) -> bool {
        let class = object.non_null().and_then(|_| self.basic_classes()).map(class);
        class.is_some_and(|class| call!(self, IsInstanceOf, object.raw(), class.raw()))
    }

    pub(super) fn as_class(self, object: &Object) -> Option<jclass> {
        self.is_basic(object, |basic| &basic.class).then(|| object.raw())
    }

    /// False for null.
    pub fn is_instance(self, object: &Object, class: &Object) -> bool {
        let class = object.non_null().and_then(|_| self.as_class(class));
        class.is_some_and(|class| call!(self, IsInstanceOf, object.raw(), class))
    }

    /// Whether a parameter of this class of the boot loader can take the object.
    pub(super) fn fits(self, object: &Object, class: &[u8]) -> bool {
        let find = || Vm::get()?.boot_class(self, &CString::new(class).ok()?);
        match class {
            _ if object.non_null().is_none() => true,
            b"java/lang/String" => self.is_basic(object, |basic| &basic.string),
            _ => find().is_some_and(|class| self.is_instance(object, &class)),
        }
    }

    pub fn class_of(self, object: &Object) -> Option<Local<'a>> {
        self.owned(call!(self, GetObjectClass, object.non_null()?.raw()))
    }

    pub fn superclass(self, class: &Object) -> Option<Local<'a>> {
        self.owned(call!(self, GetSuperclass, self.as_class(class)?))
    }

    pub fn is_subclass(self, class: &Object, base: &Object) -> bool {
        let classes = self.as_class(class).zip(self.as_class(base));
        classes.is_some_and(|(class, base)| call!(self, IsAssignableFrom, class, base))
    }

    /// Initialises the class.
    pub fn class(self, name: &CStr) -> Option<Local<'a>> {
        self.owned(call!(self, FindClass, name.as_ptr()))
    }

    /// The class that the JVM already knows by this name in `loader`. No code of the loader runs.
    pub fn loaded_class(self, loader: &Object, name: &str) -> Option<Local<'a>> {
        let name = self.string(&name.replace('/', "."))?;
        self.call(loader, c"findLoadedClass", c"(Ljava/lang/String;)Ljava/lang/Class;", &[name.argument()])
    }

    /// Asks `loader` for a class, as the JVM would for the code of that loader.
    pub fn load_class(self, loader: &Object, name: &str) -> Option<Local<'a>> {
        let (class, name) = (&self.basic_classes()?.class, self.string(&name.replace('/', "."))?);
        let signature = c"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;";
        self.call_static(
            class,
            c"forName",
            signature,
            &[name.argument(), Argument::Boolean(false), loader.argument()],
        )
    }

    /// A null `loader` is the boot loader.
    pub fn define_class(self, loader: &Object, name: &CStr, file: &[u8]) -> Option<Local<'a>> {
        let length =
            i32::try_from(file.len()).ok().filter(|_| self.fits(loader, b"java/lang/ClassLoader"))?;
        self.owned(call!(self, DefineClass, name.as_ptr(), loader.raw(), file.as_ptr().cast(), length))
    }
}
