//! The profile model, and a reader or writer per format.
//!
//! [`write()`] is the way out for every format. The writers are linked into other people's JVMs, so they
//! never recurse on the depth of a stack.

#![forbid(unsafe_code)]

pub mod analysis;
mod call_tree;
mod fingerprint;
pub mod growth;
mod interner;
mod java_text;
pub mod jfr;
mod labels;
mod loss;
pub mod model;
mod names;
#[doc(hidden)]
pub mod protobuf;
#[cfg(feature = "convert")]
pub mod read;
mod telemetry;
#[cfg(feature = "testing")]
pub mod testing;
mod view;
pub mod waits;
mod write;

pub use java_text::decode_text;
pub use loss::{add_lost_stacks, describe_loss};
pub use model::Profile;
pub use names::{class_name, without_hidden_tail};
pub use view::{NameStyle, Pattern, ProfileType, View, format_and_view};
#[cfg(feature = "convert")]
pub use write::write_difference;
pub use write::{Format, has_visible_samples, write};
