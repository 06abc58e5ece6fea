//! Tests that drive real JVMs. They are one program, because linking is slow.

mod harness;
