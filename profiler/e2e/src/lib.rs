//! The harness for tests that drive real JVMs.
