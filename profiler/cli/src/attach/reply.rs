//! What a JVM answers on its attach socket.

pub struct Reply {
    pub status: i32,
    /// With the status line. Not always UTF-8.
    pub raw: Vec<u8>,
}

impl Reply {
    /// `None` without a status line.
    pub fn parse(raw: Vec<u8>) -> Option<Self> {
        let status_line = raw.split(|&byte| byte == b'\n').next()?;
        let status = String::from_utf8_lossy(status_line).trim().parse().ok()?;
        Some(Self { status, raw })
    }

    /// What follows the status line.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.raw.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default())
            .into_owned()
    }

    /// What `Agent_OnAttach` returned; `None` if it never ran. JDK 21 and later report that with
    /// status 0, so only a number in the text counts.
    pub fn return_code(&self) -> Option<i32> {
        let text = self.text();
        let line = text.lines().next().filter(|_| self.status == 0)?;
        line.strip_prefix("return code: ").unwrap_or(line).trim().parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_under_status_0_is_a_return_code() {
        for (status, raw, expected) in [
            (0, "0\n0\n", Some(0)),
            (0, "0\nreturn code: 200\n", Some(200)),
            (0, "0\nreturn code: -1\n", Some(-1)),
            (0, "0\n/x.so was not loaded.\n", None),
            (0, "0\n", None),
            (-1, "-1\n", None),
        ] {
            assert_eq!(Reply { status, raw: raw.into() }.return_code(), expected, "{raw}");
        }
    }
}
