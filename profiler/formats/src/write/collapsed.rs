//! One line per stack: frames from the root, joined by `;`, then a space and a number.

use std::io::{self, Write};

use super::{Output, decimal};
use crate::call_tree::{CallTree, ROOT};
use crate::labels::{Category, Spelling};
use crate::model::Profile;
use crate::names::escape;
use crate::view::View;

/// With a baseline, each line has two numbers: the baseline's, then the profile's.
pub(super) fn write(
    baseline: Option<&Profile>,
    profile: &Profile,
    view: &View,
    out: &mut Output,
) -> io::Result<()> {
    let mut tree = CallTree::new(view, Spelling::Collapsed);
    let mut columns = Vec::new();
    let newer = view.series(profile).next();
    for profile in baseline.into_iter().chain([profile]) {
        let series = view.series(profile).find(|series| newer.is_none_or(|newer| newer.is_like(series)));
        if let Some(series) = series {
            tree.add(profile, series, |_, _| {});
            tree.add_lost(series);
        }
        columns.push((tree.take_amounts(), series.map_or(0, |series| series.decimals)));
    }
    let texts: Vec<_> =
        tree.labels.all().iter().map(|label| escape(&label.text, |byte| byte == b';')).collect();

    let mut line = Vec::new();
    let mut line_ends = vec![0];
    for (node, depth) in tree.preorder(|_| true).into_iter().filter(|&(node, _)| node != ROOT) {
        line_ends.truncate(depth as usize);
        line.truncate(line_ends[depth as usize - 1]);
        if depth > 1 {
            line.push(b';');
        }
        line.extend_from_slice(texts[tree.nodes[node as usize].label as usize].as_bytes());
        line_ends.push(line.len());

        let values = columns.iter().map(|(amounts, decimals)| {
            (amounts.get(node as usize).map_or(0, |amount| amount.measure(view)), *decimals)
        });
        if values.clone().all(|(value, _)| value == 0) {
            continue;
        }
        if view.reverse {
            let mut path: Vec<_> = tree.path(node).collect();
            if path.last().is_some_and(|&root| tree.labels.get(root).category == Category::Thread) {
                path.rotate_right(1);
            }
            let frames: Vec<&str> = path.into_iter().map(|label| &*texts[label as usize]).collect();
            out.write_all(frames.join(";").as_bytes())?;
        } else {
            out.write_all(&line)?;
        }
        for (value, decimals) in values {
            write!(out, " {}", decimal(value, decimals))?;
        }
        out.write_all(b"\n")?;
    }
    Ok(())
}
