//! The tables of `docs/options.md`, from the definitions that the parsers use.

use pyrite_options::{Group, OPTIONS, Spec, Value};

pub fn tables() -> String {
    let mut text = String::new();
    for specs in OPTIONS.chunk_by(|a, b| a.group == b.group) {
        text += &format!("\n## {}\n\n", specs[0].group.title());
        text += "| Agent argument | `asprof` | Meaning |\n|---|---|---|\n";
        text.extend(specs.iter().map(row));
    }
    text + "\n"
}

fn row(spec: &Spec) -> String {
    let key = spec.key;
    let (argument, flag_value) = match spec.value {
        Value::Absent => (key.to_owned(), String::new()),
        Value::Optional(name) => (format!("{key}[={name}]"), format!(" {name}")),
        Value::Required(name) => (format!("{key}={name}"), format!(" {name}")),
    };
    let flags = match (spec.group, spec.flags) {
        (Group::Actions, _) => format!("`{key}`"),
        (Group::Formats, _) => format!("`-o {argument}`"),
        (_, []) => String::new(),
        (_, flags) => format!("`{}{flag_value}`", flags.join("`, `")),
    };
    format!("| `{argument}` | {flags} | {} |\n", spec.help.replace('|', "\\|"))
}
