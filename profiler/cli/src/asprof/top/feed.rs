//! A recording of `top`'s own, which the JVM hands over in a file each second.

use std::fs::File;
use std::time::{Duration, Instant};

use pyrite_formats::Profile;
use pyrite_formats::read::ReadOptions;
use pyrite_options::Arguments;

use crate::asprof::command_line::Request;
use crate::asprof::relay;
use crate::attach::Jvm;
use crate::attach::agent::Agent;
use crate::failure::Result;
use crate::interrupt;

/// After a longer silence of ours, the JVM may have ended the recording.
const LONGEST_SILENCE: Duration = Duration::from_secs(8);

/// Dropping it stops the recording. If we are killed, its lease does.
pub struct Feed<'a> {
    agent: Agent<'a>,
    name: String,
    lease: File,
    renewed: Instant,
    next: u64,
    /// What the library said as it started.
    pub log: String,
}

impl<'a> Feed<'a> {
    /// Each of the `options` is followed by a comma.
    pub fn start(jvm: &'a Jvm, request: &Request, options: &str) -> Result<Self> {
        let agent = Agent::new(jvm, request.library.clone(), true)?;
        let lease = agent.scratch.write(relay::LEASE, &[], 0o600)?;
        let (name, recording) = relay::recording(&agent.scratch.dir.path, "%n.jfr");
        let log = interrupt::defer(|| agent.run_quietly(&format!("start,{options}loop=1s,{recording}")))?;
        Ok(Self { agent, name, lease, renewed: Instant::now(), next: 0, log })
    }

    pub fn has_lapsed(&self) -> bool {
        self.renewed.elapsed() > LONGEST_SILENCE
    }

    /// The seconds that have ended since the last call.
    pub fn take(&mut self, arguments: &Arguments) -> Result<Vec<Profile>> {
        relay::renew(&self.lease);
        self.renewed = Instant::now();
        let (scratch, mut profiles) = (&self.agent.scratch, Vec::new());
        // A file is whole once the next has been begun.
        while scratch.has(&format!("{}.jfr", self.next + 1))? {
            if let Some(file) = scratch.take(&format!("{}.jfr", self.next))? {
                profiles.push(relay::read(
                    file,
                    arguments,
                    ReadOptions { threads: true, ..ReadOptions::default() },
                )?);
            }
            self.next += 1;
        }
        Ok(profiles)
    }
}

impl Drop for Feed<'_> {
    fn drop(&mut self) {
        _ = self.agent.run_quietly(&format!("stop,quiet,name={}", self.name));
    }
}
