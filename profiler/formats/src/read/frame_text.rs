//! Frames from formats that keep only a name.

use crate::model::{FrameKind, Method};

/// Takes a name apart so that writing it gives the same text again. Without a suffix, the kind is a guess.
pub(super) fn parse(text: &str) -> (Method, FrameKind) {
    const KINDS: [FrameKind; 5] = [
        FrameKind::Compiled,
        FrameKind::Inlined,
        FrameKind::Interpreted,
        FrameKind::C1Compiled,
        FrameKind::Kernel,
    ];
    let suffixed =
        KINDS.iter().find_map(|&kind| Some((text.strip_suffix(crate::names::kind_suffix(kind))?, kind)));
    let (text, kind) = suffixed.unwrap_or_else(|| (text, guess_kind(text)));
    (method(text, kind), kind)
}

pub(super) fn method(text: &str, kind: FrameKind) -> Method {
    let before_parameters = text.split('(').next().unwrap_or(text);
    let (owner, name) = match before_parameters.rfind('.') {
        _ if kind == FrameKind::Marker => ("", inside_brackets(text).unwrap_or(text)),
        Some(dot) if kind.is_java() && dot > 0 => (&text[..dot], &text[dot + 1..]),
        _ => ("", text),
    };
    Method { owner: owner.into(), name: name.into(), ..Method::default() }
}

fn inside_brackets(text: &str) -> Option<&str> {
    text.strip_prefix('[')?.strip_suffix(']')
}

fn guess_kind(text: &str) -> FrameKind {
    let is_capitalised = |word: &str| word.starts_with(char::is_uppercase);
    let class = text.split('(').next().and_then(|name| name.rsplit_once('.')).map(|(class, _)| class);
    if inside_brackets(text).is_some() {
        FrameKind::Marker
    } else if text.contains("::") {
        FrameKind::Cpp
    } else if text.starts_with('/') || text.contains('`') {
        FrameKind::Native
    } else if class.is_some_and(|class| class.contains('/') || class.split('.').any(is_capitalised)) {
        FrameKind::Compiled
    } else {
        FrameKind::Native
    }
}

/// Undoes [`crate::names::escape`], and leaves every other backslash alone.
pub(super) fn unescape(text: &str) -> String {
    let mut parts = text.split("\\u00");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let digits = part.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte @ (..b' ' | b';' | b'\\')) => {
                plain.push(byte.into());
                plain.push_str(&part[2..]);
            }
            _ => plain.extend(["\\u00", part]),
        }
    }
    plain
}
