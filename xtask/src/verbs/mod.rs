//! A file per verb.

mod build;
mod jar;
mod lint;
mod test;
mod tool;
