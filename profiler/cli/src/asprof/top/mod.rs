//! `asprof top`: a live view in the terminal.

mod draw;
mod feed;
mod table;

use std::io::{self, IsTerminal};
use std::time::Duration;

use pyrite_formats::{Format, Profile, View, read};
use pyrite_options::{Arguments, Output};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};
use ratatui::widgets::TableState;

use self::feed::Feed;
use self::table::{Choices, Table};
use super::command_line::Request;
use super::relay;
use super::report::expand_for_caller;
use crate::attach::Jvm;
use crate::failure::{Failure, Result, tell};
use crate::interrupt;
use crate::output_file::OutputFile;

const TICK: Duration = Duration::from_millis(200);
/// What the key for events steps through, after those of the command line.
const EVENTS: [&str; 4] = ["cpu", "wall", "alloc", "lock"];

struct Top<'a> {
    jvm: &'a Jvm,
    request: &'a Request,
    arguments: &'a Arguments,
    view: View,
    /// The options of each recording that can be shown. The first is the present one.
    recordings: Vec<String>,
    feed: Option<Feed<'a>>,
    profile: Profile,
    choices: Choices,
    table: Table,
    selection: TableState,
    message: String,
}

pub fn run(jvm: &Jvm, request: &Request, arguments: &Arguments) -> Result<()> {
    relay::check("top", request, arguments)?;
    if !matches!(arguments.output, None | Some(Output::FlameGraph))
        || arguments.timeout.is_some()
        || arguments.leak
        || arguments.live
    {
        let cure = "It shows each second's samples, and its key s saves a page, under the .html name of -f.";
        return Err(Failure::new("top takes no other format, --timeout, --leak or --live", cure));
    }
    if !io::stdout().is_terminal() {
        return Err(Failure::new("top needs a terminal", "Give ssh -t, or take: asprof -d 10 -o summary"));
    }
    let first = relay::sampling_options(request, arguments);
    let others = EVENTS.iter().map(|event| format!("event={event},")).filter(|options| *options != first);
    let recordings =
        [first.clone()].into_iter().chain(others.skip(usize::from(arguments.engine_count() == 0))).collect();
    let feed = Feed::start(jvm, request, &first)?;
    let mut top = Top {
        jvm,
        request,
        arguments,
        view: relay::report(arguments, Output::FlameGraph).1,
        recordings,
        message: feed.log.clone(),
        feed: Some(feed),
        profile: Profile::default(),
        choices: Choices::default(),
        table: Table::default(),
        selection: TableState::new().with_selected(0),
    };
    let outcome =
        ratatui::try_init().map_err(terminal_failure).and_then(|mut terminal| top.show(&mut terminal));
    _ = ratatui::try_restore();
    if !jvm.process.is_alive() {
        tell("Process exited");
    }
    outcome
}

fn terminal_failure(error: io::Error) -> Failure {
    Failure::new(format!("Could not use the terminal: {error}"), "")
}

impl Top<'_> {
    fn show(&mut self, terminal: &mut DefaultTerminal) -> Result<()> {
        let mut has_changed = true;
        while self.jvm.process.is_alive() {
            interrupt::check()?;
            if self.take_samples()? || has_changed {
                self.rebuild();
            }
            terminal
                .draw(|frame| draw::draw(frame, &self.table, &mut self.selection, &self.message))
                .map_err(terminal_failure)?;
            has_changed = event::poll(TICK).map_err(terminal_failure)?;
            if has_changed
                && let Some(key) = event::read().map_err(terminal_failure)?.as_key_press_event()
                && !self.press(key)
            {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether there were any.
    fn take_samples(&mut self) -> Result<bool> {
        if self.feed.as_ref().is_some_and(Feed::has_lapsed) {
            self.restart();
        }
        let Some(feed) = &mut self.feed else { return Ok(false) };
        let mut profiles = feed.take(self.arguments)?;
        if profiles.is_empty() {
            return Ok(false);
        }
        profiles
            .splice(..0, Some(std::mem::take(&mut self.profile)).filter(|so_far| so_far.start_nanos != 0));
        self.profile = read::merge(profiles);
        Ok(true)
    }

    /// A row that the user has moved to stays selected as the order changes.
    fn rebuild(&mut self) {
        let table = table::build(&self.profile, &self.view, &self.choices);
        let selected =
            self.selection.selected().filter(|&index| index > 0 && table.heading == self.table.heading);
        let selected = selected.and_then(|index| self.table.rows.get(index).or(self.table.rows.last()));
        self.selection.select(
            selected.and_then(|old| table.rows.iter().position(|row| row.text == old.text)).or(Some(0)),
        );
        self.table = table;
    }

    fn restart(&mut self) {
        (self.feed, self.profile, self.choices.series) = (None, Profile::default(), 0);
        match Feed::start(self.jvm, self.request, &self.recordings[0]) {
            Ok(feed) => (self.message, self.feed) = (feed.log.clone(), Some(feed)),
            Err(failure) => self.message = failure.cause,
        }
    }

    /// Returns false to quit.
    fn press(&mut self, key: KeyEvent) -> bool {
        let choices = &mut self.choices;
        self.message.clear();
        match key.code {
            KeyCode::Char('q') => return false,
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return false,
            KeyCode::Down | KeyCode::Char('j') => self.selection.select_next(),
            KeyCode::Up | KeyCode::Char('k') => self.selection.select_previous(),
            KeyCode::PageDown => self.selection.scroll_down_by(20),
            KeyCode::PageUp => self.selection.scroll_up_by(20),
            KeyCode::Enter | KeyCode::Right => {
                let row = self.selection.selected().and_then(|index| self.table.rows.get(index));
                choices.trail.extend(row.and_then(|row| row.method.clone()));
            }
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace => _ = choices.trail.pop(),
            KeyCode::Char('t') => {
                (choices.shows_threads, choices.trail) = (!choices.shows_threads, Vec::new())
            }
            KeyCode::Char('o') => choices.is_by_total ^= true,
            KeyCode::Char('m') => choices.only_own ^= true,
            KeyCode::Char('r') => self.profile = Profile::default(),
            KeyCode::Char('e') if choices.series + 1 < self.profile.series.len() => choices.series += 1,
            KeyCode::Char('e') => {
                self.recordings.rotate_left(1);
                self.restart();
            }
            KeyCode::Char('s') => self.message = self.save().unwrap_or_else(|failure| failure.cause),
            _ => {}
        }
        true
    }

    fn save(&self) -> Result<String> {
        let pattern = self.arguments.file.clone().unwrap_or_else(|| table::page_name(&self.profile));
        let path = expand_for_caller(self.jvm, &pattern)?;
        OutputFile::for_user(&path)?
            .fill_with(|file| pyrite_formats::write(&self.profile, Format::FlameGraph, &self.view, file))?;
        Ok(format!("Saved {}", path.display()))
    }
}
