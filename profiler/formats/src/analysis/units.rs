//! Numbers and names as people read them.

const TIMES: [(f64, &str); 6] =
    [(3600e9, "h"), (60e9, "min"), (1e9, "s"), (1e6, "ms"), (1e3, "us"), (1.0, "ns")];
const SIZES: [(f64, &str); 5] = [
    ((1u64 << 40) as f64, "TiB"),
    ((1 << 30) as f64, "GiB"),
    ((1 << 20) as f64, "MiB"),
    (1024.0, "KiB"),
    (1.0, "B"),
];

/// `unit` is `ns`, `bytes`, or anything else for a bare number.
pub fn amount(value: f64, unit: &str) -> String {
    let scales = match unit {
        "ns" => &TIMES[..],
        "bytes" => &SIZES[..],
        _ => return count(value.round() as u64),
    };
    // Up to 99 seconds or minutes read better than a fraction of the next unit.
    let fits = |&&(size, _): &&(f64, &str)| {
        value.abs() >= size * if unit == "ns" && size > 1e9 { 1.65 } else { 1.0 }
    };
    let Some(&(size, name)) = scales.iter().find(fits) else { return "0".to_owned() };
    let scaled = value / size;
    let decimals = if size == 1.0 || scaled.abs() >= 99.95 {
        0
    } else if scaled.abs() >= 9.995 {
        1
    } else {
        2
    };
    format!("{scaled:.decimals$} {name}")
}

pub fn count(value: u64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// A dotted Java name without its package. Other names stay as they are.
pub fn short_name(name: &str) -> &str {
    let qualified = name.split(['(', ' ', '[']).next().unwrap_or(name);
    let mut starts = std::iter::once(0).chain(qualified.match_indices('.').map(|(at, _)| at + 1));
    let class = starts.find(|&start| qualified[start..].starts_with(char::is_uppercase));
    &name[class.unwrap_or(0)..]
}

/// A short name, with its line if that is known.
pub fn located(name: &str, line: u32) -> String {
    let name = clip(short_name(name), 70);
    if line == 0 { name } else { format!("{name}:{line}") }
}

/// At most so many bytes of a text.
pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.to_owned()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(bytes - 3)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_and_names() {
        let all = [
            (1.5e9, "ns"),
            (90e9, "ns"),
            (120e9, "ns"),
            (-5e6, "bytes"),
            (0.0, "bytes"),
            (1234567.0, "calls"),
        ];
        assert_eq!(
            all.map(|(value, unit)| amount(value, unit)),
            ["1.50 s", "90.0 s", "2.00 min", "-4.77 MiB", "0", "1,234,567"]
        );
        let names = ["com.shop.Cart$Item.add", "Demo.Run", "libc.so.6", "[blocks a.B.c]", "a.B.c(Lx.Y;)V"];
        assert_eq!(
            names.map(short_name),
            ["Cart$Item.add", "Demo.Run", "libc.so.6", "[blocks a.B.c]", "B.c(Lx.Y;)V"]
        );
    }
}
