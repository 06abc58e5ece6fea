//! Every format, against small profiles made by hand.

mod fixture;
#[cfg(feature = "convert")]
mod jfr_file;
#[cfg(feature = "convert")]
mod jfr_reader;
#[cfg(feature = "convert")]
mod readers;
mod writers;
