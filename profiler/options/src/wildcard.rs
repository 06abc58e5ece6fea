//! The patterns of `include`, `exclude`, `ithread` and `xthread`.

/// `pattern` is a whole name, with `*` allowed at either end.
pub fn matches_wildcard(pattern: &str, name: &str) -> bool {
    let (any_prefix, rest) = pattern.strip_prefix('*').map_or((false, pattern), |rest| (true, rest));
    match (any_prefix, rest.strip_suffix('*')) {
        (true, Some(text)) => name.contains(text),
        (true, None) => name.ends_with(rest),
        (false, Some(text)) => name.starts_with(text),
        (false, None) => name == rest,
    }
}
