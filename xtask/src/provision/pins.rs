//! The versions of the tools. Changing one installs it beside the old one.

/// From PyPI. These two are raised together, and in `zig-requirements.txt`: cargo-zigbuild adapts rustc's linker arguments to each Zig.
pub const ZIG: &str = "0.17.1";
pub const CARGO_ZIGBUILD: &str = "0.24.1";

/// From conda-forge, by feature release.
pub const JDKS: &[(u32, &str)] =
    &[(8, "8.0.472"), (11, "11.0.30"), (17, "17.0.18"), (21, "21.0.10"), (25, "25.0.2")];
pub const ACTIONLINT: &str = "1.7.12";
pub const SHELLCHECK: &str = "0.11.0";
/// For its pprof, which later versions no longer bring ready-built.
pub const GO_WITH_PPROF: &str = "1.22.12";
pub const GO: &str = "1.26.3";

/// The JDK whose compiler makes our jars, and the one for tests that need only one.
pub const MAIN_JDK: u32 = 17;

/// From Maven Central: the peers of benchmarks, and the clients of `test --interop`.
pub const ASYNC_PROFILER: &str = "tools.profiler:async-profiler:4.6";
pub const JFR_CONVERTER: &str = "tools.profiler:jfr-converter:4.5";
pub const GRAAL: &str = "org.graalvm.compiler:compiler:23.1.2";
pub const H2: &str = "com.h2database:h2:2.2.224";
pub const JMC: &str = "org.openjdk.jmc:flightrecorder:9.1.2";
pub const JMH: &str = "org.openjdk.jmh:jmh-generator-annprocess:1.37";
pub const OTLP: &str = "io.opentelemetry.proto:opentelemetry-proto:1.10.0-alpha";
pub const JARJAR: &str = "org.pantsbuild:jarjar:1.7.2";
/// It brings Tomcat along.
pub const SPRING_BOOT: &str = "org.springframework.boot:spring-boot-starter-web:3.5.16";
pub const SPRING_BOOT_LOADER: &str = "org.springframework.boot:spring-boot-loader:3.5.16";
pub const MAVEN_DEPENDENCY_PLUGIN: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1";

/// From Maven Central: the agents that `stress` and `test --interop` run. Read a new version's defaults before raising one.
pub const DATADOG_AGENT: &str = "com.datadoghq:dd-java-agent:1.68.1";
pub const OPENTELEMETRY_AGENT: &str = "io.opentelemetry.javaagent:opentelemetry-javaagent:2.34.0";
pub const PYROSCOPE_AGENT: &str = "io.pyroscope:agent:2.9.2";
pub const PYROSCOPE_OTEL: &str = "io.pyroscope:otel:1.0.2";

/// From crates.io.
pub const CROSS: &str = "0.2.5";

/// The source of musl and the foreign JVMs. Debian serves only a suite's newest patch of each.
pub const DEBIAN_SUITE: &str = "bookworm";
/// For foreign JVMs after 17, and for QEMU: under 7.2, an i686 thread that gets signals loses its thread-locals.
pub const NEWER_DEBIAN_SUITE: &str = "trixie";
