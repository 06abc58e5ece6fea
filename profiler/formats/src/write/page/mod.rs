//! The interactive page: the sources in `page/src`, with the profile embedded as JSON.
//!
//! `docs/page.md` specifies the data. Stored pages must open in every later release, so a change to
//! it that an older reader would misread needs a new [`VERSION`].

mod columns;
mod entries;
mod graph;
mod header;

use std::io::{self, Write};

#[cfg(feature = "convert")]
pub(crate) use entries::FIRST_WAIT;

use super::{Format, Output};
use crate::analysis::{self, Occupation, OwnCode, Stacks, Summary};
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
    include_str!("../../../page/src/names.js"),
    include_str!("../../../page/src/state.js"),
    include_str!("../../../page/src/entries.js"),
    include_str!("../../../page/src/model.js"),
    include_str!("../../../page/src/boxes.js"),
    include_str!("../../../page/src/search.js"),
    include_str!("../../../page/src/scene.js"),
    include_str!("../../../page/src/colors.js"),
    include_str!("../../../page/src/tooltip.js"),
    include_str!("../../../page/src/tiles.js"),
    include_str!("../../../page/src/flame.js"),
    include_str!("../../../page/src/cells.js"),
    include_str!("../../../page/src/tree.js"),
    include_str!("../../../page/src/table.js"),
    include_str!("../../../page/src/method.js"),
    include_str!("../../../page/src/summary.js"),
    include_str!("../../../page/src/holders.js"),
    include_str!("../../../page/src/ages.js"),
    include_str!("../../../page/src/heatmap.js"),
    include_str!("../../../page/src/lanes.js"),
    include_str!("../../../page/src/timeline.js"),
    include_str!("../../../page/src/heading.js"),
    include_str!("../../../page/src/trail.js"),
    include_str!("../../../page/src/controls.js"),
    include_str!("../../../page/src/export.js"),
    include_str!("../../../page/src/keys.js"),
    include_str!("../../../page/src/main.js"),
];

struct Page<'p> {
    baseline: Option<&'p Profile>,
    profile: &'p Profile,
    format: Format,
    view: &'p View,
    /// Absent in a diff.
    summary: Option<Summary>,
    own: OwnCode,
    /// By stack.
    occupations: Vec<Occupation>,
    thread_places: Vec<u32>,
}

pub(super) fn write(
    baseline: Option<&Profile>,
    profile: &Profile,
    format: Format,
    view: &View,
    out: &mut Output,
) -> io::Result<()> {
    let series: Vec<&Series> = view.series(profile).collect();
    let title = view.title.clone().unwrap_or_else(|| default_title(profile, &series, view));
    // The analysis takes much memory, which the graphs then need.
    let (summary, occupations, own) = {
        let stacks = Stacks::new(profile, view);
        (baseline.is_none().then(|| analysis::summarise(&stacks)), stacks.occupations(), stacks.own)
    };
    let thread_places = header::thread_places(profile);
    let page = Page { baseline, profile, format, view, summary, own, occupations, thread_places };
    for line in TEMPLATE.lines().map(str::trim) {
        match line {
            "<!-- title -->" => {
                let escaped = title.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                writeln!(out, "<title>{escaped}</title>")?;
            }
            "<!-- style -->" => write!(out, "<style>\n{STYLE}</style>\n")?,
            "<!-- data -->" => {
                writeln!(out, r#"<script type="application/json" id="pyrite-profile">"#)?;
                header::write(&page, &title, out)?;
                for (index, series) in series.iter().enumerate() {
                    out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
                    graph::write(&page, series, out)?;
                }
                writeln!(out, "]}}\n</script>")?;
            }
            "<!-- script -->" => write_script(out)?,
            _ => writeln!(out, "{line}")?,
        }
    }
    Ok(())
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

/// The page's script shows a fuller one, which follows the event.
fn default_title(profile: &Profile, series: &[&Series], view: &View) -> String {
    match &profile.process.application[..] {
        "" => event_title(series, view),
        application => format!("{application}: {}", event_title(series, view)),
    }
}

fn event_title(series: &[&Series], view: &View) -> String {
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
