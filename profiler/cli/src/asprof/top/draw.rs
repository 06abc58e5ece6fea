//! `top`'s screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{self, Paragraph, TableState};

use super::table::{Row, Table};
use crate::failure::printable;

const KEYS: &str = "e event  t threads  o order  m mine  Enter callers  r reset  s save  q quit";
const BAR_WIDTH: f64 = 10.0;

pub fn draw(frame: &mut Frame, table: &Table, selection: &mut TableState, message: &str) {
    let [head, body, foot] = frame.area().layout(&Layout::vertical([
        Constraint::Length(3),
        Constraint::Fill(1),
        Constraint::Length(2),
    ]));
    let lines = vec![Line::from(printable(&table.recorded)).bold(), Line::from(printable(&table.event))];
    frame.render_widget(Paragraph::new(lines), head);

    let widths = [
        Constraint::Length(6),
        Constraint::Length(6),
        Constraint::Length(BAR_WIDTH as u16),
        Constraint::Fill(1),
    ];
    let has_own = table.rows.iter().any(|row| row.own.is_some());
    let header =
        [" total", if has_own { "  self" } else { "" }, "", &printable(&table.heading)].map(str::to_owned);
    let rows = widgets::Table::new(table.rows.iter().map(row), widths)
        .header(widgets::Row::new(header).bold().underlined());
    frame.render_stateful_widget(rows.row_highlight_style(Style::new().reversed()), body, selection);

    frame.render_widget(
        Paragraph::new(vec![Line::from(printable(message)).yellow(), Line::from(KEYS).dim()]),
        foot,
    );
}

fn row(row: &Row) -> widgets::Row<'_> {
    let percent = |share: f64| format!("{:5.1}%", share * 100.0);
    let bar = "\u{2588}".repeat((row.own.unwrap_or(row.total) * BAR_WIDTH).round() as usize);
    let cells = [percent(row.total), row.own.map(percent).unwrap_or_default(), bar, printable(&row.text)];
    widgets::Row::new(cells).style(if row.is_own { Style::new().green() } else { Style::new() })
}
