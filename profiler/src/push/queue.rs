//! The uploads that wait, and which of them goes next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::failure::Effect;
use super::request::Upload;

/// Each of these may count some of an upload again. The last waits until the server has taken another upload, so that an
/// outage of any length costs none.
const MOST_TRIES_IN_DOUBT: u32 = 3;

/// An upload stays here until its fate is known.
#[derive(Default)]
pub struct Queue {
    /// Oldest first.
    places: VecDeque<Place>,
    bytes: usize,
    successes: u64,
}

pub struct Entry {
    pub upload: Upload,
    pub queued: Instant,
}

struct Place {
    entry: Arc<Entry>,
    tries: u32,
    tries_in_doubt: u32,
    /// The queue's count at the last try.
    successes: u64,
}

impl Queue {
    pub fn push(&mut self, upload: Upload) {
        self.bytes += upload.body.len();
        let entry = Arc::new(Entry { upload, queued: Instant::now() });
        self.places.push_back(Place { entry, tries: 0, tries_in_doubt: 0, successes: 0 });
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_failed_uploads(&self) -> bool {
        self.places.iter().any(|place| place.tries > 0)
    }

    /// The oldest of those that were tried least, so that one which always fails holds up no other.
    pub fn next(&self, is_last_chance: bool) -> Option<Arc<Entry>> {
        let is_due = |place: &&Place| {
            is_last_chance
                || place.tries_in_doubt + 1 < MOST_TRIES_IN_DOUBT
                || place.successes < self.successes
        };
        self.places
            .iter()
            .filter(is_due)
            .min_by_key(|place| place.tries)
            .map(|place| Arc::clone(&place.entry))
    }

    /// Takes out the oldest.
    pub fn evict(&mut self) -> Option<Arc<Entry>> {
        self.remove(0)
    }

    pub fn succeed(&mut self, entry: &Arc<Entry>) {
        self.successes += 1;
        if let Some(index) = self.position(entry) {
            self.remove(index);
        }
    }

    /// Says why the upload is given up, if it is.
    pub fn fail(&mut self, entry: &Arc<Entry>, effect: Effect, max_tries: u32) -> Option<&'static str> {
        let index = self.position(entry)?;
        let place = &mut self.places[index];
        place.tries += 1;
        place.tries_in_doubt += u32::from(effect == Effect::MaybeStored);
        place.successes = self.successes;
        let why = match effect {
            Effect::PartlyStored => {
                "the server has stored its other profile types, and would count them twice"
            }
            _ if place.tries_in_doubt >= MOST_TRIES_IN_DOUBT => "each further try might count it again",
            _ if effect == Effect::Refused || place.tries >= max_tries => "it will not be tried again",
            _ => return None,
        };
        self.remove(index);
        Some(why)
    }

    /// `None` if a full queue has evicted it meanwhile.
    fn position(&self, entry: &Arc<Entry>) -> Option<usize> {
        self.places.iter().position(|place| Arc::ptr_eq(&place.entry, entry))
    }

    fn remove(&mut self, index: usize) -> Option<Arc<Entry>> {
        self.places
            .remove(index)
            .map(|place| place.entry)
            .inspect(|entry| self.bytes -= entry.upload.body.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(queue: &mut Queue, samples: u64) {
        queue.push(Upload { samples, ..Upload::default() });
    }

    #[test]
    fn later_uploads_pass_one_that_is_always_refused() {
        let mut queue = Queue::default();
        (1..=2).for_each(|samples| push(&mut queue, samples));
        assert_eq!(queue.fail(&queue.next(false).unwrap(), Effect::NothingStored, u32::MAX), None);
        assert_eq!(queue.next(false).unwrap().upload.samples, 2);
        queue.succeed(&queue.next(false).unwrap());
        for _ in 0..100 {
            assert_eq!(queue.fail(&queue.next(false).unwrap(), Effect::NothingStored, u32::MAX), None);
        }
    }

    #[test]
    fn the_last_try_in_doubt_waits_for_a_working_server() {
        let mut queue = Queue::default();
        push(&mut queue, 1);
        for _ in 1..MOST_TRIES_IN_DOUBT {
            assert_eq!(queue.fail(&queue.next(false).unwrap(), Effect::MaybeStored, u32::MAX), None);
        }
        assert!(queue.next(false).is_none() && queue.next(true).is_some());
        push(&mut queue, 2);
        queue.succeed(&queue.next(false).unwrap());
        assert!(queue.fail(&queue.next(false).unwrap(), Effect::MaybeStored, u32::MAX).is_some());
        assert_eq!(queue.len(), 0);
    }
}
