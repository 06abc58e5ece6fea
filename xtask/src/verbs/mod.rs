//! A file per verb.

mod bench;
mod build;
mod demo;
mod doctor;
mod fuzz;
mod generate;
mod install;
mod jar;
mod lint;
mod publish;
mod release;
mod stress;
mod test;
mod tool;
mod verify;
