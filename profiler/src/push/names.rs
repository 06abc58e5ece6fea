//! Frames' names as the server gives them to a JFR upload, so that they are the same in every format.

use pyrite_formats::model::Method;
use pyrite_formats::without_hidden_tail;

/// What the server takes for a number that differs from run to run begins after one of these.
const GENERATED: [&str; 2] = ["jdk/internal/reflect/GeneratedMethodAccessor", "$$EnhancerBySpringCGLIB$$"];
const LAMBDA: &str = "$$Lambda";

/// Without what differs from one JVM to the next. The server finds nothing more to trim in the result.
pub fn trimmed(method: &Method) -> Method {
    Method { owner: owner(&method.owner), ..method.clone() }
}

/// The server joins the two with a dot, even for a native function or a marker.
pub fn joined(method: &Method) -> Method {
    Method { name: format!("{}.{}", method.owner, method.name), ..Method::default() }
}

fn owner(owner: &str) -> String {
    let through = |mark: &str| Some(format!("{}_", &owner[..owner.rfind(mark)? + mark.len()]));
    let is_library = owner.ends_with(".so") || owner.contains(".so.") || owner.ends_with(".dylib");
    if is_library {
        return library(owner).to_owned();
    }
    let stem = without_hidden_tail(owner);
    let is_lambda =
        stem.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '$').ends_with(LAMBDA);
    let lambda = through(LAMBDA).filter(|_| is_lambda && !owner.ends_with(LAMBDA));
    lambda.or_else(|| GENERATED.into_iter().find_map(through)).unwrap_or_else(|| stem.to_owned())
}

/// These are unpacked under a new name at each start.
fn library(name: &str) -> &str {
    match name {
        _ if name.starts_with("libzstd-jni-") => "libzstd-jni-_.so",
        _ if name.starts_with("libamazonCorrettoCryptoProvider")
            && name != "libamazonCorrettoCryptoProvider.so" =>
        {
            "libamazonCorrettoCryptoProvider_.so"
        }
        _ if name.starts_with("libasyncProfiler-") => "libasyncProfiler-_.so",
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::owner;

    #[test]
    fn only_what_differs_between_jvms_is_trimmed() {
        for (given, expected) in [
            ("a/Shop$$Lambda$669.0x0000000800fd7318", "a/Shop$$Lambda_"),
            ("Fib$$Lambda.0x00007ffa600c4da0", "Fib$$Lambda_"),
            ("Fib$$Lambda$1/1831932724", "Fib$$Lambda_"),
            ("Fib$$Lambda_", "Fib$$Lambda_"),
            (
                "jdk/internal/reflect/GeneratedMethodAccessor31",
                "jdk/internal/reflect/GeneratedMethodAccessor_",
            ),
            ("a/Bean$$EnhancerBySpringCGLIB$$1f2e", "a/Bean$$EnhancerBySpringCGLIB$$_"),
            ("java/lang/invoke/LambdaForm$MH.0x00007f8704088c00", "java/lang/invoke/LambdaForm$MH"),
            ("libzstd-jni-1.5.1-16931311898282279136.so", "libzstd-jni-_.so"),
            ("libc.so.6", "libc.so.6"),
            ("libc-2.17.so", "libc-2.17.so"),
            ("a/v2/Plain$1", "a/v2/Plain$1"),
        ] {
            assert_eq!(owner(given), expected);
        }
    }
}
