//! The class that probes call. It is in `java.lang`, which every module reads and every loader must pass on.
//!
//! ```java
//! public final class PyriteProbe {
//!     public static native void called(int recording);
//!     public static native void returned(long nanos, int recording);
//!     public static void returning(long start, long threshold, int recording) {
//!         long nanos = System.nanoTime() - start;
//!         if (nanos >= threshold) returned(nanos, recording);
//!     }
//! }
//! ```

use std::ffi::CStr;

use super::bytes::{Attribute, Writer};
use super::instructions::{IFLT, ILOAD, INVOKESTATIC, LCMP, LLOAD, LSTORE, LSUB, RETURN, with_operand};
use super::pool::Pool;
use super::{MAGIC, NATIVE, Outcome, STATIC};

pub const NAME: &CStr = crate::store::PROBE_CLASS;
pub const CALLED: [&CStr; 2] = [c"called", c"(I)V"];
pub const RETURNED: [&CStr; 2] = [c"returned", c"(JI)V"];
pub(super) const RETURNING: [&CStr; 2] = [c"returning", c"(JJI)V"];
pub(super) const NANO_TIME: [&CStr; 2] = [c"nanoTime", c"()J"];

const PUBLIC: u16 = 0x1;
const FINAL_CLASS: u16 = 0x30;
/// The last that needs no stack maps.
const JAVA_5: u16 = 49;

pub fn bytes() -> Outcome<Vec<u8>> {
    let (mut pool, mut body) = (Pool::new(), Vec::new());
    let (interfaces, fields, methods) = (0, 0, 3);
    let (this, parent) = (pool.class(NAME.to_bytes())?, pool.class("java/lang/Object")?);
    body.numbers(&[PUBLIC | FINAL_CLASS, this, parent, interfaces, fields, methods]);
    for [name, descriptor] in [CALLED, RETURNED] {
        body.numbers(&[
            PUBLIC | STATIC | NATIVE,
            pool.text(name.to_bytes())?,
            pool.text(descriptor.to_bytes())?,
        ]);
        body.attributes(&[])?;
    }
    let [name, descriptor] = RETURNING;
    body.numbers(&[PUBLIC | STATIC, pool.text(name.to_bytes())?, pool.text(descriptor.to_bytes())?]);
    body.attributes(&[Attribute { name: pool.text("Code")?, body: returning(&mut pool)? }])?;
    body.attributes(&[])?;

    let mut class = MAGIC.to_vec();
    class.numbers(&[0, JAVA_5]);
    pool.write(&mut class);
    Ok([class, body].concat())
}

fn returning(pool: &mut Pool) -> Outcome<Vec<u8>> {
    let now = with_operand(INVOKESTATIC, pool.method(c"java/lang/System", NANO_TIME)?);
    let report = with_operand(INVOKESTATIC, pool.method(NAME, RETURNED)?);
    let instructions: [&[u8]; 6] = [
        &now,
        &[LLOAD, 0, LSUB, LSTORE, 0, LLOAD, 0, LLOAD, 2, LCMP],
        &with_operand(IFLT, 10),
        &[LLOAD, 0, ILOAD, 4],
        &report,
        &[RETURN],
    ];
    let (mut code, max_stack, max_locals, handlers) = (Vec::new(), 4, 5, 0);
    code.numbers(&[max_stack, max_locals]);
    code.block(&instructions.concat());
    code.numbers(&[handlers]);
    code.attributes(&[])?;
    Ok(code)
}
