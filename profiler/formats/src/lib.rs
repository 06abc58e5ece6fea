//! The profile model, and a reader or writer per format.

#![forbid(unsafe_code)]

pub mod model;

pub use model::Profile;
