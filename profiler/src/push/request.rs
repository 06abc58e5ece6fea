//! One request, in the compact form in which it waits.

use std::borrow::Cow;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

#[derive(Clone, Default)]
pub struct Upload {
    /// The path and query.
    pub target: String,
    pub content_type: String,
    pub body: Vec<u8>,
    pub packing: Packing,
    pub samples: u64,
    /// How many profiles the server makes of it. It stores or refuses each by itself.
    pub profiles: usize,
    /// Whether it goes to Pyroscope's `/ingest`, which old servers have too.
    pub is_for_ingest: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Packing {
    #[default]
    AsSent,
    /// Sent with `Content-Encoding: gzip`.
    Gzip,
    /// Compressed only for the queue.
    GzipUntilSent,
}

impl Upload {
    pub fn body_to_send(&self) -> Cow<'_, [u8]> {
        if self.packing != Packing::GzipUntilSent {
            return Cow::Borrowed(&self.body);
        }
        let mut body = Vec::new();
        flate2::read::GzDecoder::new(&self.body[..]).read_to_end(&mut body).expect("we packed it ourselves");
        Cow::Owned(body)
    }
}

pub fn gzip(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    let mut packed =
        encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("memory takes every write");
    packed.shrink_to_fit();
    packed
}
