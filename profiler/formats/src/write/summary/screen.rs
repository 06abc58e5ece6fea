//! Text of a bounded size: when there is too much, the least important lines give way.

use std::io::{self, Write};

use crate::analysis::units::clip;
use crate::names::escape;

const MOST_LINES: usize = 50;
const MOST_BYTES: usize = 6000;
/// So that the lines of the highest rank always fit.
const LONGEST_LINE: usize = 300;

/// Lines with a higher number give way first, and of equals the later.
pub type Rank = usize;
pub const ALWAYS: Rank = 0;

#[derive(Default)]
pub struct Screen(Vec<(Rank, String)>);

impl Screen {
    pub fn add(&mut self, rank: Rank, line: impl AsRef<str>) {
        let line = escape(line.as_ref().trim_end(), |byte| byte == 0x7f).replace(char::is_control, "?");
        self.0.push((rank, clip(&line, LONGEST_LINE)));
    }

    pub fn write(self, out: &mut impl Write) -> io::Result<()> {
        let mut kept: Vec<_> = self.0.iter().enumerate().collect();
        kept.sort_by_key(|&(index, (rank, _))| (rank, index));
        let sizes = kept.iter().take(MOST_LINES).scan(0, |bytes, (_, (_, line))| {
            *bytes += line.len() + 1;
            Some(*bytes)
        });
        kept.truncate(sizes.take_while(|&bytes| bytes <= MOST_BYTES).count());
        kept.sort_by_key(|&(index, _)| index);
        kept.iter().try_for_each(|(_, (_, line))| writeln!(out, "{line}"))
    }
}
