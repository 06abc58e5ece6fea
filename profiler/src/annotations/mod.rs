//! What the application adds to its profiles: labels, spans and events of its own.

pub mod contexts;
pub mod mounts;
pub mod notes;
pub mod spans;
pub mod virtual_tags;
