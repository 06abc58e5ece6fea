//! The option grammar shared by the library and the command line.
