//! The profiler library that lives in the JVM.
