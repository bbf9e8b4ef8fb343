//! Linux's process table, read from `/proc`.

use std::{
    fs,
    io::Read,
    time::{Duration, Instant},
};

use rustix::process::Pid;

use super::{super::marks, Entry};

/// Ids are assigned in order, so a new program's descendants have the few ids after its own.
/// The ids cannot wrap around in this time.
const NO_WRAPAROUND_WITHIN: Duration = Duration::from_millis(250);

/// Beyond this many ids, listing `/proc` is cheaper than trying each.
const MAX_IDS_TO_TRY: i32 = 64;

pub(in super::super) struct Detail {
    pid: i32,
}

impl Detail {
    pub(super) fn marks(&self) -> String {
        // In the middle of `exec` a process shows no environment.
        for _ in 0..200 {
            let Ok(env) = fs::read(format!("/proc/{}/environ", self.pid)) else { break };
            if !env.is_empty() {
                let env = String::from_utf8_lossy(&env);
                return marks::find_in(env.split('\0')).unwrap_or_default().to_owned();
            }
            if Stat::read(self.pid).is_none_or(|stat| stat.has_no_environment()) {
                break;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        String::new()
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = u64> {
        [1, 2].into_iter().filter_map(|number| {
            let target = fs::read_link(format!("/proc/{}/fd/{number}", self.pid)).ok()?;
            target.to_str()?.strip_prefix("pipe:[")?.strip_suffix(']')?.parse().ok()
        })
    }
}

pub(in super::super) fn all() -> Vec<Entry> {
    let newest = newest_id();
    let names = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = names.filter_map(|name| name.file_name().to_str()?.parse().ok());
    with_new_processes(ids.filter_map(entry).collect(), newest)
}

/// At least `root` and all that started after it.
pub(in super::super) fn since(root: Pid, started_at: Instant) -> Vec<Entry> {
    let root = root.as_raw_pid();
    match newest_id() {
        Some(newest)
            if started_at.elapsed() < NO_WRAPAROUND_WITHIN
                && (root..root + MAX_IDS_TO_TRY).contains(&newest) =>
        {
            with_new_processes((root..=newest).filter_map(entry).collect(), Some(newest))
        }
        _ => {
            let started = Stat::read(root).and_then(|stat| stat.number(STARTED)).unwrap_or(0);
            all().into_iter().filter(|entry| entry.started >= started).collect()
        }
    }
}

/// Always true, since reading `/proc` is cheap.
pub(in super::super) fn may_have_survivors(_root: Pid) -> bool {
    true
}

/// Adds the processes that started during the listing. Otherwise the child of a process that forks
/// and exits meanwhile would be missed.
fn with_new_processes(mut entries: Vec<Entry>, mut seen: Option<i32>) -> Vec<Entry> {
    for _ in 0..4 {
        let newest = newest_id();
        let Some((from, to)) = seen.zip(newest).filter(|(from, to)| from < to) else { break };
        entries.extend((from + 1..=to).filter_map(entry));
        seen = newest;
    }
    entries
}

/// Uses one read, since this is done after every program. The kernel returns a whole line.
fn read_short_file(path: &str) -> Option<String> {
    let mut bytes = [0; 2048];
    let length = fs::File::open(path).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

fn newest_id() -> Option<i32> {
    read_short_file("/proc/loadavg")?.split_whitespace().nth(4)?.parse().ok()
}

fn entry(pid: i32) -> Option<Entry> {
    let stat = Stat::read(pid)?;
    let dead = matches!(stat.field(STATE)?, "Z" | "X") && stat.number(THREADS)? <= 1;
    let thread = stat.field(EXIT_SIGNAL)? == "-1";
    if dead || thread {
        return None;
    }
    let id = |field| Pid::from_raw(stat.number(field)?.try_into().ok()?);
    Some(Entry {
        pid: Pid::from_raw(pid)?,
        parent: id(PARENT),
        // The field is zero if the session's leader is outside our namespace.
        session: id(SESSION).unwrap_or(Pid::INIT),
        started: stat.number(STARTED)?,
        detail: Detail { pid },
    })
}

// The fields of /proc/PID/stat, numbered as in proc_pid_stat(5).
const STATE: usize = 3;
const PARENT: usize = 4;
const SESSION: usize = 6;
const THREADS: usize = 20;
const STARTED: usize = 22;
const MEMORY: usize = 23;
const CODE_START: usize = 26;
const EXIT_SIGNAL: usize = 38;
const ENV_START: usize = 50;
const ENV_END: usize = 51;

/// The fields after the program's name, which may itself hold anything.
struct Stat(String);

impl Stat {
    fn read(pid: i32) -> Option<Self> {
        let line = read_short_file(&format!("/proc/{pid}/stat"))?;
        Some(Self(line.rsplit_once(") ")?.1.to_owned()))
    }

    fn field(&self, number: usize) -> Option<&str> {
        self.0.split_ascii_whitespace().nth(number - STATE)
    }

    fn number(&self, field: usize) -> Option<u64> {
        self.field(field)?.parse().ok()
    }

    fn has_no_environment(&self) -> bool {
        let loaded = self.number(CODE_START) != Some(0);
        self.number(MEMORY) == Some(0) || (loaded && self.field(ENV_START) == self.field(ENV_END))
    }
}
