//! Which code is the user's own.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::ranked;
use crate::model::{Event, Profile};
use crate::names::without_hidden_tail;

/// Taken for other people's code, unless nothing else runs.
#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    "java", "javax", "jakarta", "jdk", "sun", "com.sun", "org.graalvm", "org.openjdk", "kotlin", "kotlinx", "scala",
    "groovy", "clojure", "akka", "cats", "zio", "play", "reactor", "okhttp3", "okio", "redis", "junit", "datadog",
    "ch.qos", "com.amazonaws", "com.datadoghq", "com.fasterxml", "com.google", "com.intellij", "com.mongodb",
    "com.mysql", "com.newrelic", "com.zaxxer", "io.dropwizard", "io.grpc", "io.ktor", "io.lettuce", "io.micrometer",
    "io.micronaut", "io.netty", "io.opentelemetry", "io.pyroscope", "io.quarkus", "io.reactivex", "io.smallrye",
    "io.undertow", "io.vertx", "net.bytebuddy", "one.profiler", "oracle.jdbc", "org.apache", "org.aspectj",
    "org.assertj", "org.codehaus", "org.eclipse", "org.glassfish", "org.gradle", "org.h2", "org.hibernate",
    "org.jacoco", "org.jboss", "org.jetbrains", "org.junit", "org.mockito", "org.objectweb", "org.postgresql",
    "org.slf4j", "org.springframework", "org.testng", "org.wildfly", "org.xnio", "org.yaml", "software.amazon",
    "worker.org.gradle",
];
/// The first parts of a package that name a domain rather than its owner.
const DOMAINS: [&str; 8] = ["com", "org", "net", "edu", "gov", "dev", "biz", "info"];
/// Second parts under which many owners live.
const HOSTS: [&str; 11] =
    ["apache", "eclipse", "github", "gitlab", "google", "sun", "openjdk", "codehaus", "co", "com", "ac"];
/// A package with less of the samples is no better a guess than the main class.
const LEAST_SHARE: f64 = 0.01;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct OwnCode {
    /// Dotted. An empty one stands for the classes without a package.
    pub packages: Vec<String>,
    pub source: OwnSource,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum OwnSource {
    Given,
    MainClass,
    Samples,
    /// So all code counts as the user's.
    #[default]
    Unknown,
}

impl OwnCode {
    pub fn of(profile: &Profile, given: &[String]) -> Self {
        if !given.is_empty() {
            let dotted = |package: &String| package.replace('/', ".").trim_end_matches(['.', '*']).to_owned();
            return Self { packages: given.iter().map(dotted).collect(), source: OwnSource::Given };
        }
        let main = main_class(profile).map(|class| (project_of(&class).to_owned(), is_library(&class)));
        let busy = busy_projects(profile);
        let (package, source) = match (main, busy.first()) {
            (Some((main, false)), _) if busy.contains(&main) => (main, OwnSource::MainClass),
            (_, Some(busiest)) => (busiest.clone(), OwnSource::Samples),
            (Some((main, _)), None) => (main, OwnSource::MainClass),
            (None, None) => return Self::default(),
        };
        Self { packages: vec![package], source }
    }

    /// Whether the Java frame of this name, with dots or slashes, is the user's. Generated classes only pass calls on.
    pub fn contains(&self, frame: &str) -> bool {
        let qualified = frame.split('(').next().unwrap_or(frame);
        let class = dotted(qualified.rsplit_once('.').map_or(qualified, |(class, _)| class));
        let is_in = |package: &String| {
            if package.is_empty() { !class.contains('.') } else { is_within(&class, package) }
        };
        !is_generated(&class) && (self.source == OwnSource::Unknown || self.packages.iter().any(is_in))
    }
}

impl fmt::Display for OwnCode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self
            .packages
            .iter()
            .map(|package| if package.is_empty() { "classes without a package" } else { package });
        out.write_str(&if self.packages.is_empty() {
            "all of it".to_owned()
        } else {
            Vec::from_iter(names).join(", ")
        })
    }
}

fn dotted(class: &str) -> String {
    without_hidden_tail(class).replace('/', ".")
}

fn is_generated(class: &str) -> bool {
    ["$$Lambda", "CGLIB$$", "$Proxy", "$HibernateProxy"].iter().any(|mark| class.contains(mark))
}

fn is_within(class: &str, package: &str) -> bool {
    class.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '$']))
}

fn is_library(class: &str) -> bool {
    LIBRARIES.iter().any(|library| is_within(class, library))
}

/// The start of a class's package that names its owner: `com.shop` for `com.shop.web.Cart`.
fn project_of(class: &str) -> &str {
    let package = class.rsplit_once('.').map_or("", |(package, _)| package);
    let mut parts = package.split('.');
    let is_domain = parts.next().is_some_and(|first| first.len() == 2 || DOMAINS.contains(&first));
    let is_host = is_domain && parts.next().is_some_and(|second| HOSTS.contains(&second));
    let end = package.match_indices('.').nth(usize::from(is_domain) + usize::from(is_host));
    &package[..end.map_or(package.len(), |(at, _)| at)]
}

/// As the JVM named it or, for a jar, the class of a `main` that no other Java frame calls.
fn main_class(profile: &Profile) -> Option<String> {
    let application = &profile.process.application;
    let is_archive = [".jar", ".war"].iter().any(|extension| application.ends_with(extension));
    if !application.is_empty() && !is_archive && !profile.process.jdk.is_empty() {
        return Some(application.clone());
    }
    let mains = profile
        .stacks
        .iter()
        .filter(|node| node.frame.kind.is_java() && profile.method(node.frame.method).name == "main");
    let mut outermost = mains.filter(|node| !profile.frames(node.parent).any(|caller| caller.kind.is_java()));
    outermost.next().map(|node| dotted(&profile.method(node.frame.method).owner))
}

/// The projects that are no known library and have a fair share of some event, busiest first.
fn busy_projects(profile: &Profile) -> Vec<String> {
    let mut projects = FxHashMap::<String, u32>::default();
    let mut project_of_method = |owner: &str| {
        let (class, next) = (dotted(owner), projects.len() as u32);
        let is_candidate = !class.is_empty() && !is_library(&class) && !is_generated(&class);
        is_candidate.then(|| *projects.entry(project_of(&class).to_owned()).or_insert(next))
    };
    let mut by_method = vec![None; profile.methods.len()];
    // The outermost counts: applications call libraries, and only known frameworks call applications.
    let mut by_node: Vec<Option<u32>> = Vec::with_capacity(profile.stacks.len());
    for node in &profile.stacks {
        let (method, is_java) = (node.frame.method, node.frame.kind.is_java());
        let own = || {
            *by_method[method.0 as usize]
                .get_or_insert_with(|| project_of_method(&profile.method(method).owner))
        };
        let inherited = node.parent.and_then(|parent| by_node[parent.0 as usize]);
        by_node.push(inherited.or_else(|| is_java.then(own).flatten()));
    }
    let mut shares = vec![0.0; projects.len()];
    for series in profile.series.iter().filter(|series| series.event != Event::Free) {
        let whole: f64 = series.samples.iter().map(|sample| sample.count as f64).sum();
        for sample in series.samples.iter().filter(|sample| sample.count > 0) {
            if let Some(project) = sample.stack.and_then(|stack| by_node[stack.0 as usize]) {
                shares[project as usize] += sample.count as f64 / whole;
            }
        }
    }
    let busy = ranked(projects.into_iter().map(|(name, index)| (name, shares[index as usize])));
    busy.into_iter().filter(|&(_, share)| share >= LEAST_SHARE).map(|(name, _)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_is_the_part_of_a_package_that_names_its_owner() {
        let classes = [
            "com.shop.web.Cart",
            "io.github.ann.tool.Main",
            "uk.co.bank.A",
            "kafka.server.B",
            "de.X",
            "Demo",
        ];
        assert_eq!(classes.map(project_of), ["com.shop", "io.github.ann", "uk.co.bank", "kafka", "de", ""]);
    }

    #[test]
    fn packages_end_at_a_boundary_and_have_no_generated_classes() {
        let own = OwnCode::of(&Profile::default(), &["com/shop/".to_owned(), ".".to_owned()]);
        let theirs = ["com.shop.Cart.add", "com/shop/a/B$C.d(Lx.Y;)V", "Demo.main"];
        let others = ["com.shopping.A.b", "com/shop/A$$Lambda/0x10.run", "com.shop.A$$SpringCGLIB$$0.b"];
        assert!(
            theirs.iter().all(|frame| own.contains(frame)) && !others.iter().any(|frame| own.contains(frame))
        );
    }
}
