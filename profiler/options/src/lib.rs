//! The option grammar shared by the library and the command line.
//!
//! [`parse`] reads an agent argument string such as `start,event=cpu,file=out.html`. [`OPTIONS`]
//! defines each key once; `asprof`'s flags, its help and `docs/options.md` derive from it.

#![forbid(unsafe_code)]

mod arguments;
mod conflicts;
mod deadline;
mod error;
mod escape;
pub mod fdtransfer;
mod legacy;
mod moment;
mod name;
mod parse;
mod pattern;
pub mod settings;
mod table;
mod units;
#[cfg(feature = "upload")]
pub mod upload;
mod values;
mod wildcard;

pub use arguments::*;
pub use conflicts::{Conflict, is_java_method};
pub use deadline::Deadline;
pub use error::{Error, Fault};
pub use escape::{escape_address, escape_title, percent_decode, percent_encode};
pub use moment::Moment;
pub use name::{JAR_RECORDING, PRIVATE_RECORDING_PREFIX, describe_recording};
pub use parse::parse;
pub use pattern::{LocalTime, PatternContext, escape_pattern, expand_pattern, with_suffix};
pub use table::{Group, OPTIONS, Spec, Value};
pub use units::{parse_duration, parse_size, show_duration};
pub use wildcard::matches_wildcard;
