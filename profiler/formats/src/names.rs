//! The spelling of frames.

use std::borrow::Cow;
use std::fmt::Write;

use crate::model::{Frame, FrameKind, Method, Thread};
use crate::view::NameStyle;

/// A frame's name, without the suffix for its kind.
pub(crate) fn frame_name(method: &Method, frame: Frame, style: NameStyle) -> String {
    let mut name = String::with_capacity(method.owner.len() + method.name.len() + 8);
    if frame.kind == FrameKind::Marker {
        return format!("[{}]", method.name);
    } else if frame.kind.is_java() && !method.owner.is_empty() {
        push_class(&mut name, &method.owner, style);
        name.push('.');
    } else if style.lib && frame.kind != FrameKind::Kernel && !method.owner.is_empty() {
        name.push_str(&method.owner);
        name.push('`');
    }
    name.push_str(&method.name);
    if style.sig {
        name.push_str(&method.signature);
    }
    if style.lines && frame.line != 0 {
        let _ = write!(name, ":{}", frame.line);
    }
    if style.bci && frame.bytecode_index != 0 {
        let _ = write!(name, "@{}", frame.bytecode_index);
    }
    name
}

pub(crate) fn kind_suffix(kind: FrameKind) -> &'static str {
    match kind {
        FrameKind::Interpreted => "_[0]",
        FrameKind::Compiled => "_[j]",
        FrameKind::Inlined => "_[i]",
        FrameKind::C1Compiled => "_[1]",
        FrameKind::Kernel => "_[k]",
        FrameKind::Native | FrameKind::Cpp | FrameKind::Marker => "",
    }
}

pub(crate) fn thread_name(thread: &Thread) -> String {
    if thread.name.is_empty() {
        format!("[tid={}]", thread.id())
    } else if thread.id() == 0 {
        format!("[{}]", thread.name)
    } else {
        format!("[{} tid={}]", thread.name, thread.id())
    }
}

/// Whether a bracketed frame, which a reader took for a marker, is a thread's.
pub(crate) fn is_thread_name(text: &str) -> bool {
    let before_id = text.trim_end_matches(']').trim_end_matches(|letter: char| letter.is_ascii_digit());
    before_id == "[tid=" || before_id.ends_with(" tid=")
}

/// An allocated or locked class as Java source spells it: `[[B` is `byte[][]`.
pub fn class_name(class: &str, style: NameStyle) -> String {
    let element = class.trim_start_matches('[');
    let dimensions = class.len() - element.len();
    let element = match element {
        _ if dimensions == 0 => element,
        "B" => "byte",
        "C" => "char",
        "D" => "double",
        "F" => "float",
        "I" => "int",
        "J" => "long",
        "S" => "short",
        "Z" => "boolean",
        _ => element.strip_prefix('L').map_or(element, |name| name.trim_end_matches(';')),
    };
    let mut name = String::new();
    push_class(&mut name, element, NameStyle { dot: true, ..style });
    name + &"[]".repeat(dimensions)
}

fn push_class(name: &mut String, class: &str, style: NameStyle) {
    let (stem, tail) = class.split_at(hidden_tail_start(class));
    let start = if style.simple { stem.rfind(['/', '.']).map_or(0, |separator| separator + 1) } else { 0 };
    let class = &class[start..class.len() - if style.norm { tail.len() } else { 0 }];
    if style.dot {
        name.push_str(&class.replace('/', "."));
    } else {
        name.push_str(class);
    }
}

/// A class's name without the address or number that a hidden class has anew in each JVM.
pub fn without_hidden_tail(class: &str) -> &str {
    &class[..hidden_tail_start(class)]
}

/// Finds what makes a hidden class's name unique. No identifier starts with a digit, so that is the first
/// separator before one: `/0x7f00`, `.0x7f00`, `+0x7f00` or `/123`.
fn hidden_tail_start(class: &str) -> usize {
    let starts_tail = |pair: &[u8]| matches!(pair[0], b'/' | b'.' | b'+') && pair[1].is_ascii_digit();
    class.as_bytes().windows(2).position(starts_tail).unwrap_or(class.len())
}

/// Writes control characters, and those that `reserved` names, as `\u00NN`, so that a name stays one
/// field of one line. A backslash is escaped only where it would otherwise read as such an escape.
pub(crate) fn escape(name: &str, reserved: impl Fn(u8) -> bool) -> Cow<'_, str> {
    let needs_escape = |at: usize, byte: u8| {
        byte < b' ' || reserved(byte) || (byte == b'\\' && name[at..].starts_with("\\u00"))
    };
    if !name.bytes().enumerate().any(|(at, byte)| needs_escape(at, byte)) {
        return Cow::Borrowed(name);
    }
    let mut escaped = String::new();
    for (at, letter) in name.char_indices() {
        if letter.is_ascii() && needs_escape(at, letter as u8) {
            let _ = write!(escaped, "\\u{:04x}", letter as u8);
        } else {
            escaped.push(letter);
        }
    }
    Cow::Owned(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_classes_lose_only_their_tail() {
        let norm = NameStyle { norm: true, ..Default::default() };
        for tail in ["/0x0000000800c01000", ".0x0000000800c01000", "+0x00007f10.1234567", "/1831932724"] {
            assert_eq!(class_name(&format!("a/v2/Main$$Lambda$1{tail}"), norm), "a.v2.Main$$Lambda$1");
        }
        let simple = NameStyle { simple: true, ..Default::default() };
        assert_eq!(class_name("a/b/Main$$Lambda/0x10", simple), "Main$$Lambda.0x10");
    }

    #[test]
    fn arrays_read_as_in_source() {
        assert_eq!(class_name("[[B", NameStyle::default()), "byte[][]");
        assert_eq!(class_name("[Ljava/util/List;", NameStyle::default()), "java.util.List[]");
        assert_eq!(class_name("List", NameStyle::default()), "List");
    }
}
