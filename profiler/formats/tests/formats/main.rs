//! Every format, against small profiles made by hand.

mod fixture;
mod writers;
