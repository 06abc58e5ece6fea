//! What a failed upload has left on the server, which decides whether to send it again.

use std::time::Duration;

use super::request::Upload;

/// The server begins its complaint about each profile of an upload with this.
const PER_PROFILE: &str = "push series with index";
const OLD_SERVER_CURE: &str = "A server before 1.8 needs PYROSCOPE_FORMAT=collapsed";

#[derive(Debug)]
pub struct Failure {
    /// Free of secrets.
    pub reason: String,
    pub effect: Effect,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing listens there.
    Absent,
    NothingStored,
    /// Another try may store some of it twice.
    MaybeStored,
    /// Another try would store some of it twice.
    PartlyStored,
    /// Another try would end the same.
    Refused,
}

impl Failure {
    pub fn new(effect: Effect, reason: String) -> Self {
        Self { reason, effect, retry_after: None }
    }

    /// `text` is all of the answer, and `quoted` what the log may have of it.
    pub fn of_answer(upload: &Upload, status: u16, text: &str, quoted: &str) -> Self {
        let effect = effect(status, &text.to_lowercase(), upload.profiles);
        let mut reason = format!("{status} {quoted}").trim_end().to_owned();
        if upload.is_for_ingest && effect == Effect::Refused && is_from_old_server(status, text) {
            reason += &format!(". {OLD_SERVER_CURE}");
        }
        Self::new(effect, reason)
    }
}

fn effect(status: u16, answer: &str, profiles: usize) -> Effect {
    let says = |signs: &[&str]| signs.iter().any(|sign| answer.contains(sign));
    let failed = answer.matches(PER_PROFILE).count();
    // A profile that timed out may still have reached the storage.
    let is_in_doubt = says(&["deadline", "context canceled"]);
    let is_invalid = says(&["invalid", "exceed", "too long", "limit", "outside of"]);
    match status {
        408 | 422 | 429 | 500..=599 if (1..profiles).contains(&failed) => Effect::PartlyStored,
        408 | 422 | 429 | 500..=599 if is_in_doubt => Effect::MaybeStored,
        // Alloy passes on the status alone, so it may stand for any one of the profiles.
        429 if failed == 0 && profiles > 1 => Effect::MaybeStored,
        422 if answer.trim() == "unprocessable entity" => Effect::MaybeStored,
        // The same status covers a profile that is refused and storage that is down.
        422 if !says(&["pushing"]) || is_invalid => Effect::Refused,
        422 if says(&["unavailable"]) => Effect::NothingStored,
        408 | 429 | 502 | 503 => Effect::NothingStored,
        422 | 500..=599 => Effect::MaybeStored,
        _ => Effect::Refused,
    }
}

/// Such a server refuses labels with dots, and before 1.0 it cannot read our JFR. Later ones name the step that failed.
fn is_from_old_server(status: u16, answer: &str) -> bool {
    status == 400 && answer.contains("invalid tag key") || status == 422 && !answer.contains("IngestInput")
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    #[test]
    fn an_answer_tells_what_can_have_been_stored() {
        let one =
            |why: &str| format!("pushing IngestInput-pprof failed {PER_PROFILE} 0 and id  failed: {why}");
        let limited = one("resource_exhausted: push rate limit (4.0 MiB) exceeded");
        for (status, answer, profiles, expected) in [
            (429, "Too Many Requests", 1, NothingStored),
            (429, "Too Many Requests", 2, MaybeStored),
            (429, &limited, 2, PartlyStored),
            (429, &limited.repeat(2), 2, NothingStored),
            (422, &one("context deadline exceeded"), 1, MaybeStored),
            (422, &one("unavailable: no healthy instances"), 1, NothingStored),
            (422, &one("invalid_argument: profile is too old"), 1, Refused),
            (422, "parsing IngestInput-pprof failed", 1, Refused),
            (422, "Unprocessable Entity\n", 1, MaybeStored),
            (500, "Failed to process request", 1, MaybeStored),
            (504, "", 1, MaybeStored),
            (503, "", 3, NothingStored),
            (408, "", 3, NothingStored),
            (301, "", 1, Refused),
            (401, "deadline", 1, Refused),
            (413, "", 1, Refused),
        ] {
            assert_eq!(effect(status, &answer.to_lowercase(), profiles), expected, "{status} {answer}");
        }
    }
}
