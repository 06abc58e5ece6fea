//! The versions of the tools. Changing one installs it beside the old one.

/// From PyPI. These two are raised together: cargo-zigbuild adapts rustc's linker arguments to each Zig.
pub const ZIG: &str = "0.17.1";
pub const CARGO_ZIGBUILD: &str = "0.24.1";

/// From conda-forge, by feature release.
pub const JDKS: &[(u32, &str)] =
    &[(8, "8.0.472"), (11, "11.0.30"), (17, "17.0.18"), (21, "21.0.10"), (25, "25.0.2")];
pub const ACTIONLINT: &str = "1.7.12";
pub const SHELLCHECK: &str = "0.11.0";

/// The JDK whose compiler makes our jars, and the one for tests that need only one.
pub const MAIN_JDK: u32 = 17;

/// From crates.io.
pub const CROSS: &str = "0.2.5";

/// The source of QEMU, musl and the foreign JVMs. Debian serves only a suite's newest patch of each.
pub const DEBIAN_SUITE: &str = "bookworm";
/// The suite for foreign JVMs after 17.
pub const NEWER_DEBIAN_SUITE: &str = "trixie";
