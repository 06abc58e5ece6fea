//! Spans of time as people type them.

use std::time::Duration;

const TEN_YEARS: f64 = 10.0 * 365.0 * 86_400.0;

/// Reads `30`, `1m`, `1.5s` or `500ms`. A bare number is seconds.
pub fn parse(text: &str) -> Option<Duration> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale = match unit.trim() {
        "ms" => 0.001,
        "" | "s" | "sec" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        "d" => 86_400.0,
        _ => return None,
    };
    let seconds = number.parse::<f64>().ok()? * scale;
    (seconds <= TEN_YEARS).then(|| Duration::from_secs_f64(seconds))
}
