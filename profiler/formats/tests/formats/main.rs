//! Every format, against small profiles made by hand.

#[cfg(feature = "convert")]
mod jfr_file;
#[cfg(feature = "convert")]
mod jfr_reader;
#[cfg(feature = "convert")]
mod readers;
#[cfg(feature = "convert")]
mod round_trips;
#[cfg(feature = "convert")]
mod summaries;
mod writers;
