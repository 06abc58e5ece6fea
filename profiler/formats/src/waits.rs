//! Why a thread waits, as its frames tell.

use rustc_hash::FxHashMap;

use crate::model::{Detail, Event, Frame, FrameKind, Method, MethodId, Profile, StackId, StackNode};

/// Stored pages hold their numbers, so the order never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reason {
    Lock,
    Park,
    Sleep,
    Socket,
    File,
    /// A virtual thread that is ready to run.
    Carrier,
    Other,
}

/// What one frame says of the wait above it.
#[derive(Clone, Copy, PartialEq)]
pub enum Clue {
    Decides(Reason),
    /// The JDK parks for every kind of wait, so a caller may know better.
    Parks,
    /// A frame of the application. What lies below it is not about this wait.
    Ends,
    None,
}

/// By the start of `class.method`, or of a native function's name. The first that matches counts.
const CLUES: [(Clue, &[&str]); 6] = [
    (
        Clue::Decides(Reason::Lock),
        &[
            "java/util/concurrent/locks/Reentrant",
            "java/util/concurrent/locks/StampedLock",
            "java/util/concurrent/Semaphore",
            "ObjectMonitor::enter",
            "ObjectMonitor::Enter",
            "ObjectMonitor::ReenterI",
            "ObjectMonitor::reenter",
            "pthread_mutex_lock",
            "pthread_rwlock_",
        ],
    ),
    (Clue::Decides(Reason::Sleep), &["java/lang/Thread.sleep", "java/lang/VirtualThread.sleep"]),
    (
        Clue::Decides(Reason::Socket),
        &[
            "sun/nio/ch/Poller",
            "sun/nio/ch/NioSocketImpl",
            "sun/nio/ch/Net.",
            "sun/nio/ch/Socket",
            "sun/nio/ch/ServerSocket",
            "sun/nio/ch/Datagram",
            "sun/nio/ch/EPoll",
            "sun/nio/ch/KQueue",
            "sun/nio/ch/SelectorImpl",
            "java/net/Socket",
            "java/net/PlainSocketImpl",
            "java/net/PlainDatagram",
            "java/net/Inet",
        ],
    ),
    (
        Clue::Decides(Reason::File),
        &[
            "java/io/File",
            "java/io/RandomAccessFile",
            "java/io/UnixFileSystem",
            "sun/nio/ch/File",
            "sun/nio/fs/",
        ],
    ),
    (
        Clue::Decides(Reason::Park),
        &[
            "java/lang/Object.wait",
            "java/util/concurrent/locks/AbstractQueuedSynchronizer$ConditionObject.await",
        ],
    ),
    (Clue::Parks, &["java/util/concurrent/locks/LockSupport.park", "java/lang/VirtualThread.park"]),
];

impl Clue {
    /// `class` is spelt with slashes, and is `None` for a native function.
    pub fn of(class: Option<&str>, name: &str) -> Self {
        let text = class.map_or_else(|| name.to_owned(), |class| format!("{class}.{name}"));
        let known = CLUES.iter().find(|(_, starts)| starts.iter().any(|start| text.starts_with(start)));
        known.map_or(if class.is_none_or(is_of_jdk) { Self::None } else { Self::Ends }, |&(clue, _)| clue)
    }
}

/// `class` is spelt with slashes.
pub fn is_of_jdk(class: &str) -> bool {
    ["java/", "jdk/", "sun/"].iter().any(|package| class.starts_with(package))
}

impl Reason {
    const PREFIX: &str = "waits: ";

    /// The clues are leaf first.
    pub fn of(clues: impl Iterator<Item = Clue>) -> Self {
        let mut reason = Self::Other;
        for clue in clues.take_while(|&clue| clue != Clue::Ends) {
            match clue {
                Clue::Decides(reason) => return reason,
                Clue::Parks => reason = Self::Park,
                Clue::Ends | Clue::None => {}
            }
        }
        reason
    }

    /// The name of its frame, without the brackets.
    pub fn remark(self) -> String {
        let what = match self {
            Self::Lock => "lock",
            Self::Park => "park",
            Self::Sleep => "sleep",
            Self::Socket => "socket",
            Self::File => "file",
            Self::Carrier => "no free carrier",
            Self::Other => "other",
        };
        format!("{}{what}", Self::PREFIX)
    }
}

/// Why the thread with this stack waits.
pub(crate) fn reason(profile: &Profile, stack: Option<StackId>) -> Reason {
    let leaf = profile.frames(stack).next().map(|leaf| &profile.method(leaf.method).name);
    if leaf.is_some_and(|name| *name == Reason::Carrier.remark()) {
        return Reason::Carrier;
    }
    Reason::of(profile.frames(stack).map(|frame| clue(profile, frame)))
}

fn clue(profile: &Profile, frame: Frame) -> Clue {
    let Method { owner, name, .. } = profile.method(frame.method);
    Clue::of(frame.kind.is_java().then_some(owner), name)
}

/// Ends the stack of each waiting wall sample with its reason, as those of virtual threads do already.
pub fn add_reasons(profile: &mut Profile) {
    let mut series = std::mem::take(&mut profile.series);
    let (mut clues, mut remarks, mut leaves) =
        (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    let wall = series.iter_mut().filter(|series| series.event == Event::Wall);
    for sample in wall.flat_map(|series| &mut series.samples).filter(|it| it.detail == Detail::Sleeping) {
        let leaf = profile.frames(sample.stack).next();
        if leaf.is_none_or(|leaf| profile.method(leaf.method).name.starts_with(Reason::PREFIX)) {
            continue;
        }
        sample.stack = Some(*leaves.entry(sample.stack).or_insert_with(|| {
            let known_clue =
                |frame: Frame| *clues.entry(frame.method).or_insert_with(|| clue(profile, frame));
            let reason = Reason::of(profile.frames(sample.stack).map(known_clue));
            let method = *remarks.entry(reason).or_insert_with(|| {
                profile.methods.push(Method { name: reason.remark(), ..Method::default() });
                MethodId(profile.methods.len() as u32 - 1)
            });
            let frame = Frame { method, kind: FrameKind::Marker, ..Frame::default() };
            profile.stacks.push(StackNode { parent: sample.stack, frame });
            StackId(profile.stacks.len() as u32 - 1)
        }));
    }
    profile.series = series;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(stack: &str) -> Reason {
        let clue = |frame: &str| {
            frame.split_once('.').map_or(Clue::of(None, frame), |it| Clue::of(Some(it.0), it.1))
        };
        Reason::of(stack.rsplit(';').map(clue))
    }

    #[test]
    fn the_nearest_frame_that_knows_decides() {
        let park = "java/util/concurrent/locks/LockSupport.park;Unsafe_Park";
        assert_eq!(reason(&format!("App.main;{park}")), Reason::Park);
        assert_eq!(reason(&format!("App.main;sun/nio/ch/Poller.poll;{park}")), Reason::Socket);
        let locked =
            format!("sun/nio/ch/NioSocketImpl.read;java/util/concurrent/locks/ReentrantLock.lock;{park}");
        assert_eq!(reason(&locked), Reason::Lock);
        assert_eq!(reason(&format!("java/io/File.list;App.accept;{park}")), Reason::Park);
        assert_eq!(reason("App.main;App.call;read"), Reason::Other);
    }
}
