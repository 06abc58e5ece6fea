//! Perf events by name.

use std::ffi::CString;
use std::fs;
use std::path::{Path, PathBuf};

use pyrite_core::native::Symbols;
use pyrite_core::os::cpu::Cpu;
use pyrite_core::os::guarded::Guarded;
use pyrite_core::os::perf::Selector;

use super::Refusal;

#[derive(Debug, PartialEq, Eq)]
pub struct NamedEvent {
    pub selector: Selector,
    pub default_interval: u64,
    /// Counting in user mode alone would find nothing.
    pub is_kernel_only: bool,
    /// The argument, from 0, that is summed in place of the calls of the function at the breakpoint.
    pub argument: Option<usize>,
}

impl NamedEvent {
    /// On AArch64 a breakpoint is hit again as the thread resumes from a sample.
    pub fn period(&self, interval: u64) -> u64 {
        interval.saturating_add((Cpu::HOST == Cpu::Aarch64 && self.selector.kind == BREAKPOINT).into())
    }
}

/// Why a name is that of no event.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is not a number")]
    NotANumber(String),
    #[error(
        "tracefs is not mounted or not readable. Run `mount -t tracefs nodev /sys/kernel/tracing`, and asprof as root"
    )]
    NoTracefs,
    #[error("{} has no such tracepoint, or only root may read it", .0.display())]
    NoTracepoint(PathBuf),
    #[error("this kernel has no `{unit}` event source ({} is missing)", folder.display())]
    NoUnit { unit: String, folder: PathBuf },
    #[error("`{unit}` has no event or field `{field}`")]
    NoField { unit: String, field: String },
    #[error("`{0}` is in an unknown word")]
    UnknownWord(String),
    #[error("there is no file {0}")]
    NoFile(String),
    #[error(transparent)]
    Nul(#[from] std::ffi::NulError),
    #[error(
        "`{{{0}}}` is no argument to sum. Give a function and `{{1}}` to `{{4}}`, or `{{0}}` to count calls"
    )]
    NoArgument(String),
    #[error("it is neither an event nor a symbol of a loaded library. `list` shows the events")]
    NoSymbol,
}

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const TRACEPOINT: u32 = 2;
const CACHE: u32 = 3;
const RAW: u32 = 4;
const BREAKPOINT: u32 = 5;
const READ_MISS: u64 = 1 << 16;
const EXECUTE: u32 = 4;

/// Name, type, configuration and default interval.
const BUILT_IN: [(&str, u32, u64, u64); 18] = [
    ("cpu-clock", SOFTWARE, 0, 10_000_000),
    ("task-clock", SOFTWARE, 1, 10_000_000),
    ("page-faults", SOFTWARE, 2, 1),
    ("context-switches", SOFTWARE, 3, 2),
    ("cpu-migrations", SOFTWARE, 4, 1),
    ("minor-faults", SOFTWARE, 5, 1),
    ("major-faults", SOFTWARE, 6, 1),
    ("cycles", HARDWARE, 0, 1_000_000),
    ("instructions", HARDWARE, 1, 1_000_000),
    ("cache-references", HARDWARE, 2, 1_000_000),
    ("cache-misses", HARDWARE, 3, 1000),
    ("branch-instructions", HARDWARE, 4, 1_000_000),
    ("branch-misses", HARDWARE, 5, 1000),
    ("bus-cycles", HARDWARE, 6, 1_000_000),
    ("ref-cycles", HARDWARE, 9, 1_000_000),
    ("L1-dcache-load-misses", CACHE, READ_MISS, 1_000_000),
    ("LLC-load-misses", CACHE, READ_MISS | 2, 1000),
    ("dTLB-load-misses", CACHE, READ_MISS | 3, 1000),
];

const FORMS: [&str; 8] = [
    "rNNN",
    "pmu/event-descriptor/",
    "mem:breakpoint",
    "group:tracepoint",
    "trace:id",
    "kprobe:func",
    "uprobe:path+offset",
    "function",
];

/// The functions whose size is summed unasked, with its place among their arguments.
const SIZES: [(&str, u64); 9] = [
    ("malloc", 1),
    ("mmap", 2),
    ("munmap", 2),
    ("read", 3),
    ("write", 3),
    ("send", 3),
    ("recv", 3),
    ("sendto", 3),
    ("recvfrom", 3),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|event| event.0).chain(FORMS)
}

pub(super) fn parse(name: &str) -> Result<NamedEvent, Refusal> {
    parse_under(Path::new("/sys"), name).map_err(|cause| Refusal::UnknownEvent(name.to_owned(), cause))
}

fn parse_under(sys: &Path, name: &str) -> Result<NamedEvent, Error> {
    let plain = |kind, config| Selector { kind, config: [config, 0, 0], ..Selector::default() };
    let event = |selector, default_interval, is_kernel_only| {
        Ok(NamedEvent { selector, default_interval, is_kernel_only, argument: None })
    };
    if let Some(&(_, kind, config, interval)) = BUILT_IN.iter().find(|event| event.0 == name) {
        return event(plain(kind, config), interval, ["context-switches", "cpu-migrations"].contains(&name));
    }
    // `read` is all hexadecimal digits after its `r`, too.
    if let Some(config) = name
        .strip_prefix('r')
        .filter(|code| code.contains(|digit: char| digit.is_ascii_digit()))
        .and_then(|code| u64::from_str_radix(code, 16).ok())
    {
        return event(plain(RAW, config), 1000, false);
    }
    match name.split_once(':').filter(|_| !name.contains("::") || name.starts_with("mem:")) {
        Some(("mem", target)) => breakpoint_event(target, "rw"),
        Some(("trace", id)) => event(plain(TRACEPOINT, number(id)?), 1, true),
        Some((kind @ ("kprobe" | "kretprobe" | "uprobe" | "uretprobe"), target)) => {
            event(probe(sys, kind, target)?, 1, kind.starts_with('k'))
        }
        _ if let Some((unit, terms)) = name.strip_suffix('/').and_then(|name| name.split_once('/')) => {
            event(pmu_event(sys, unit, terms)?, 1000, false)
        }
        Some((group, tracepoint)) => {
            event(plain(TRACEPOINT, tracepoint_id(sys, group, tracepoint)?), 1, group != "syscalls")
        }
        None => breakpoint_event(name, "x"),
    }
}

fn number(text: &str) -> Result<u64, Error> {
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
    parsed.map_err(|_| Error::NotANumber(text.to_owned()))
}

fn with_offset(target: &str) -> Result<(&str, u64), Error> {
    match target
        .rsplit_once('+')
        .filter(|(_, offset)| offset.starts_with(|first: char| first.is_ascii_digit()))
    {
        Some((base, offset)) => Ok((base, number(offset)?)),
        None => Ok((target, 0)),
    }
}

fn read(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

fn tracepoint_id(sys: &Path, group: &str, name: &str) -> Result<u64, Error> {
    let roots = ["kernel/tracing/events", "kernel/debug/tracing/events"].map(|root| sys.join(root));
    let root = roots.into_iter().find(|root| root.is_dir()).ok_or(Error::NoTracefs)?;
    number(&read(&root.join(group).join(name).join("id")).ok_or(Error::NoTracepoint(root))?)
}

fn unit_type(sys: &Path, unit: &str) -> Result<(PathBuf, u32), Error> {
    let folder = sys.join("bus/event_source/devices").join(unit);
    let kind = read(&folder.join("type"))
        .ok_or_else(|| Error::NoUnit { unit: unit.to_owned(), folder: folder.clone() })?;
    Ok((folder, number(&kind)? as u32))
}

fn probe(sys: &Path, kind: &str, target: &str) -> Result<Selector, Error> {
    let (base, offset) = with_offset(target)?;
    let (_, unit) = unit_type(sys, &kind.replace("ret", ""))?;
    if kind.starts_with('u') && !Path::new(base).is_file() {
        return Err(Error::NoFile(base.to_owned()));
    }
    let probe = Some(CString::new(base)?);
    Ok(Selector {
        kind: unit,
        config: [kind.contains("ret").into(), 0, offset],
        probe,
        ..Selector::default()
    })
}

/// `terms` is an event's name, or fields as in `event=0xd2:umask=4`, which `format/` places in the configuration.
fn pmu_event(sys: &Path, unit: &str, terms: &str) -> Result<Selector, Error> {
    let (folder, kind) = unit_type(sys, unit)?;
    let terms = read(&folder.join("events").join(terms)).unwrap_or(terms.to_owned());
    let mut config = [0; 3];
    for term in terms.split([',', ':']) {
        let (field, value) = term.split_once('=').unwrap_or((term, "1"));
        let whole_word = field.starts_with("config").then(|| format!("{field}:0-63"));
        let format = read(&folder.join("format").join(field))
            .or(whole_word)
            .ok_or_else(|| Error::NoField { unit: unit.to_owned(), field: field.to_owned() })?;
        let (word, ranges) = format.split_once(':').unwrap_or_default();
        let index = ["config", "config1", "config2"]
            .iter()
            .position(|&name| name == word)
            .ok_or_else(|| Error::UnknownWord(field.to_owned()))?;
        let mut value = number(value)?;
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            for bit in number(low)?..=number(high)?.min(63) {
                (config[index], value) = (config[index] | (value & 1) << bit, value >> 1);
            }
        }
    }
    Ok(Selector { kind, config, ..Selector::default() })
}

/// `BREAKPOINT[{ARGUMENT}]`.
fn breakpoint_event(text: &str, default_access: &str) -> Result<NamedEvent, Error> {
    let given = text.strip_suffix('}').and_then(|text| text.rsplit_once('{'));
    let target = given.map_or(text, |(target, _)| target);
    let selector = breakpoint(target, default_access)?;
    let is_function = selector.breakpoint_access == EXECUTE;
    let place = match given {
        Some((_, place)) => (number(place).ok().filter(|&place| place <= 4 && is_function))
            .ok_or_else(|| Error::NoArgument(place.to_owned()))?,
        None => SIZES.iter().find(|&&(name, _)| name == target && is_function).map_or(0, |size| size.1),
    };
    Ok(NamedEvent {
        selector,
        default_interval: 1,
        is_kernel_only: false,
        argument: (place as usize).checked_sub(1),
    })
}

/// `SYMBOL|0xADDRESS[+OFFSET][/LENGTH][:rwx]`.
fn breakpoint(target: &str, default_access: &str) -> Result<Selector, Error> {
    let is_access = |text: &str| !text.is_empty() && text.chars().all(|letter| "rwx".contains(letter));
    let (target, access) = target
        .rsplit_once(':')
        .filter(|(rest, access)| is_access(access) && !rest.ends_with(':'))
        .unwrap_or((target, default_access));
    let (target, length) =
        target.rsplit_once('/').map_or((target, None), |(target, length)| (target, Some(length)));
    let (base, offset) = with_offset(target)?;
    let address = match number(base) {
        Ok(address) => address,
        Err(_) => {
            let symbol = Symbols::new(Guarded::install()).find(base).ok_or(Error::NoSymbol)?;
            if access.contains('x') { Cpu::HOST.code_address(symbol).0 } else { symbol.0 }
        }
    };
    let breakpoint_access = if access.contains('x') {
        EXECUTE
    } else {
        u32::from(access.contains('r')) | u32::from(access.contains('w')) << 1
    };
    let default_length = match (access.contains('x'), Cpu::HOST) {
        (true, Cpu::X86_64) => 8,
        (true, _) => 4,
        (false, _) => 1,
    };
    let length = length.map_or(Ok(default_length), number)?;
    Ok(Selector {
        kind: BREAKPOINT,
        config: [0, address.wrapping_add(offset), length],
        breakpoint_access,
        probe: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_selectors() {
        let sys = std::env::temp_dir().join(format!("pyrite-sys-{}", std::process::id()));
        let files = [
            ("bus/event_source/devices/cpu/type", "4"),
            ("bus/event_source/devices/cpu/format/event", "config:0-7,32-35"),
            ("bus/event_source/devices/cpu/format/umask", "config:8-15"),
            ("bus/event_source/devices/cpu/format/ldlat", "config1:0-15"),
            ("bus/event_source/devices/cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ("bus/event_source/devices/kprobe/type", "8"),
            ("kernel/tracing/events/sched/sched_switch/id", "316"),
        ];
        for (path, content) in files {
            fs::create_dir_all(sys.join(path).parent().unwrap()).unwrap();
            fs::write(sys.join(path), format!("{content}\n")).unwrap();
        }
        let describe = |name: &str| match parse_under(&sys, name) {
            Ok(NamedEvent { selector: Selector { kind, config, breakpoint_access, probe }, .. }) => {
                format!(
                    "{name}: type {kind}, config {config:x?}, access {breakpoint_access}, probe {probe:?}\n"
                )
            }
            Err(cause) => format!("{name}: {}\n", cause.to_string().replace(sys.to_str().unwrap(), "/sys")),
        };
        let names = "LLC-load-misses r4d2 cpu/event=0x1d2:umask=4/ cpu/mem-loads/ cpu/typo/ sched:sched_switch sched:typo \
            trace:7 kretprobe:vfs_read+0x10 uprobe:/x mem:0x1000+8/4:w mem:0x1000 mem:0x1000:x{5} mem:0x1000:w{1} no_such_function";
        insta::assert_snapshot!(names.split_whitespace().map(describe).collect::<String>());
        fs::remove_dir_all(sys).unwrap();
    }
}
