//! The whole command grammar.

xflags::xflags! {
    /// Builds, tests and releases Pyrite.
    cmd xtask {
        /// Build the library and the commands into target/stage/.
        cmd build {}
        /// Build the jars.
        cmd jar {}
        /// Run the unit tests, then the tests that drive real JVMs.
        cmd test {
            /// Run only the JVM tests whose names contain this text.
            optional --e2e filter: String
            /// Test a quick, unoptimised build by the host's own toolchain.
            optional --dev
            /// The JDK for tests that use only one (default: 17).
            optional --jdk version: u32
            /// Show what passing tests print.
            optional --nocapture
        }
        /// Run every linter.
        cmd lint {}
        /// Print the path of a program that the tests use, installing it if needed.
        cmd tool {
            required name: String
        }
    }
}
