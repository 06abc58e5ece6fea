//! The interactive page: the sources in `page/src`, with the profile embedded as JSON.
//!
//! `docs/outputs.md` specifies the data. Stored pages must open in every later release, so a change to
//! it that an older reader would misread needs a new [`VERSION`].

mod graph;

use std::io::{self, Write};

use super::json::Quoted;
use super::{Format, Output};
use crate::model::{Event, Profile, Series};
use crate::view::View;

pub(crate) const VERSION: u32 = 1;
const TEMPLATE: &str = include_str!("../../../page/src/page.html");
const STYLE: &str = include_str!("../../../page/src/page.css");
/// Modules, each after those that it imports.
const SCRIPTS: &[&str] = &[
    include_str!("../../../page/src/data.js"),
    include_str!("../../../page/src/dom.js"),
    include_str!("../../../page/src/units.js"),
    include_str!("../../../page/src/model.js"),
    include_str!("../../../page/src/boxes.js"),
    include_str!("../../../page/src/state.js"),
    include_str!("../../../page/src/search.js"),
    include_str!("../../../page/src/scene.js"),
    include_str!("../../../page/src/colors.js"),
    include_str!("../../../page/src/tooltip.js"),
    include_str!("../../../page/src/flame.js"),
    include_str!("../../../page/src/cells.js"),
    include_str!("../../../page/src/tree.js"),
    include_str!("../../../page/src/table.js"),
    include_str!("../../../page/src/heatmap.js"),
    include_str!("../../../page/src/controls.js"),
    include_str!("../../../page/src/keys.js"),
    include_str!("../../../page/src/main.js"),
];

pub(super) fn write(
    baseline: Option<&Profile>,
    profile: &Profile,
    format: Format,
    view: &View,
    out: &mut Output,
) -> io::Result<()> {
    let series: Vec<&Series> = view.series(profile).collect();
    let title = view.title.clone().unwrap_or_else(|| default_title(&series, view));
    for line in TEMPLATE.lines().map(str::trim) {
        match line {
            "<!-- title -->" => {
                let escaped = title.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                writeln!(out, "<title>{escaped}</title>")?;
            }
            "<!-- style -->" => write!(out, "<style>\n{STYLE}</style>\n")?,
            "<!-- data -->" => {
                writeln!(out, r#"<script type="application/json" id="pyrite-profile">"#)?;
                write_header(profile, &title, format, view, out)?;
                for (index, series) in series.iter().enumerate() {
                    out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
                    graph::write(baseline, profile, series, format == Format::Heatmap, view, out)?;
                }
                writeln!(out, "]}}\n</script>")?;
            }
            "<!-- script -->" => write_script(out)?,
            _ => writeln!(out, "{line}")?,
        }
    }
    Ok(())
}

fn write_header(
    profile: &Profile,
    title: &str,
    format: Format,
    view: &View,
    out: &mut Output,
) -> io::Result<()> {
    let opening_view = if format == Format::Tree { "tree" } else { "flame" };
    write!(out, r#"{{"version":{VERSION},"title":{},"#, Quoted(title))?;
    write!(out, r#""startMillis":{},"#, profile.start_nanos / 1_000_000)?;
    write!(out, r#""durationMillis":{},"#, profile.duration_nanos / 1_000_000)?;
    write!(out, r#""view":"{opening_view}","reverse":{},"inverted":{},"#, view.reverse, view.inverted)?;
    let min_width = if view.min_width.is_finite() { view.min_width } else { 0.0 };
    write!(out, r#""total":{},"minWidth":{min_width},"#, view.total)?;
    write!(out, r#""search":{},"graphs":["#, Quoted(view.highlight.as_deref().unwrap_or("")))
}

/// Joins the modules into one: with a single scope, their imports and exports have nothing left to do.
fn write_script(out: &mut Output) -> io::Result<()> {
    writeln!(out, r#"<script type="module">"#)?;
    for line in SCRIPTS.iter().flat_map(|script| script.lines()).map(str::trim) {
        let is_comment = ["//", "* ", "*/"].iter().any(|start| line.starts_with(start))
            || line == "*"
            || (line.starts_with("/**") && line.find("*/").is_none_or(|end| end + 2 == line.len()));
        if !(line.is_empty() || is_comment || line.starts_with("import ")) {
            writeln!(out, "{}", line.strip_prefix("export ").unwrap_or(line))?;
        }
    }
    writeln!(out, "</script>")
}

fn default_title(series: &[&Series], view: &View) -> String {
    let [series] = series else { return "Flame Graph".to_owned() };
    let title = match series.event {
        Event::Cpu => "CPU profile",
        Event::Wall => "Wall clock profile",
        Event::Allocation | Event::LiveObject => "Allocation profile",
        Event::Lock => "Lock profile",
        Event::LockHolder => "Lock holders",
        Event::Malloc | Event::Free => "Malloc/free profile",
        Event::NativeLock => "Native lock profile",
        Event::MethodCall | Event::MethodTrace => "Java method profile",
        Event::Counter if series.name.is_empty() => "Flame Graph",
        Event::Counter => &series.name,
    };
    if view.total { format!("{title} ({})", series.event.unit()) } else { title.to_owned() }
}
