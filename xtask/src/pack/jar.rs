//! What sets a jar apart from a zip.

pub const MANIFEST: &str = "META-INF/MANIFEST.MF";

/// Adds the version to the main section of `source`, in the form that the JVM demands: lines of at most
/// 72 bytes, and an empty one at the end.
pub fn manifest(source: &str, version: &str) -> String {
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace("\n ", "");
    let ours =
        |line: &&str| line.starts_with("Manifest-Version:") || line.starts_with("Implementation-Version:");
    let version = format!("Implementation-Version: {version}");
    let lines = ["Manifest-Version: 1.0", &version]
        .into_iter()
        .chain(source.trim().lines().filter(|line| !ours(line)));
    let mut manifest = String::new();
    for mut line in lines {
        let mut room = 72;
        while line.len() > room {
            let (head, rest) = line.split_at(line.floor_char_boundary(room));
            manifest.extend([head, "\r\n "]);
            (line, room) = (rest, 71);
        }
        manifest.extend([line, "\r\n"]);
    }
    manifest + "\r\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lines_wrap_between_characters() {
        let title = format!("Title: {}", "é".repeat(80));
        let text = manifest(&format!("\u{feff}Manifest-Version: 1.0\r\n{title}"), "1.2.3");
        assert!(text.lines().all(|line| line.len() <= 72), "{text}");
        let unwrapped = format!("Manifest-Version: 1.0\r\nImplementation-Version: 1.2.3\r\n{title}\r\n\r\n");
        assert_eq!(text.replace("\r\n ", ""), unwrapped);
    }
}
