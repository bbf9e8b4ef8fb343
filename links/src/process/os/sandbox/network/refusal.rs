//! Remembers what confined programs were refused, to explain their failures.

use std::{
    collections::{BTreeSet, VecDeque},
    num::NonZeroU16,
    path::PathBuf,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
};

use pacts::{
    failure::{Cause, Failure},
    process::{HostPattern, Permissions},
};
use regex::Regex;

use super::{super::pattern, Destination, HTTPS_PORT, policy::is_link_local_or_metadata};

const MAX_REFUSALS: usize = 256;
const MAX_REFUSALS_OF_ONE_PROGRAM: usize = 32;

static NETWORK_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u) connect | proxy | tunnel | resolve | resolution | unreachable | look\ ?up | fetch
        | download | forbidden | \b403\b | network | getaddrinfo | unknown\ ?host | no\ such\ host
        | service\ not\ known | translate\ host | ENOTFOUND | EAI_AGAIN | ENETUNREACH | EACCES
        | permission\ denied | sandbox\ kept",
    )
});

/// What clients say of a host that is refused by its name, if they do not say that name.
static NAME_REFUSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u) service\ not\ known | failure\ in\ name\ resolution | could\ not\ resolve\ host
        | tunnel (?u:.){0,60} \b403\b | unsuccessful\ tunnel | \b403\b (?u:.){0,30} proxy",
    )
});
static ADDRESS_REFUSED: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i-u)network is unreachable|ENETUNREACH"));
/// Python gives the call on one line, and the error up to two lines below.
static PORT_REFUSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(connect|urlopen|sendto)(.*\n){0,2}.*(permission denied|EACCES)")
});

/// What tools fetch on the side, and what tests do without.
static ASIDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)warn|telemetry|analytics|metrics|update check|\bskipped\b"));

/// The refusals of the latest program in each worktree.
pub(in super::super) struct RefusalLog {
    config_file: String,
    entries: Mutex<VecDeque<(Permissions, Destination)>>,
    sockets: Mutex<Vec<(Permissions, PathBuf)>>,
    /// The grants that the user has been told of.
    wanted: Mutex<BTreeSet<HostPattern>>,
}

/// One program's way into the log.
pub(in super::super) struct Refusals {
    log: Arc<RefusalLog>,
    permissions: Permissions,
}

impl RefusalLog {
    pub(in super::super) fn new(config_file: String) -> Self {
        Self {
            config_file,
            entries: Mutex::default(),
            sockets: Mutex::default(),
            wanted: Mutex::default(),
        }
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<(Permissions, Destination)>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sockets(&self) -> MutexGuard<'_, Vec<(Permissions, PathBuf)>> {
        self.sockets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(in super::super) fn begin(self: &Arc<Self>, permissions: &Permissions) -> Refusals {
        self.sockets().retain(|(of, _)| !is_same_worktree(of, permissions));
        self.entries().retain(|(of, _)| !is_same_worktree(of, permissions));
        Refusals { log: self.clone(), permissions: permissions.clone() }
    }

    fn refused(&self, permissions: &Permissions) -> Vec<Destination> {
        let entries = self.entries();
        let own = entries.iter().filter(|(of, _)| is_same_worktree(of, permissions));
        let own: Vec<_> = own.map(|(_, destination)| destination).collect();
        // A resolver also tries a name with each of its search domains behind it.
        let extends_another = |destination: &Destination| {
            let mut rests =
                own.iter().filter_map(|other| destination.name.strip_prefix(&other.name));
            rests.any(|rest| rest.starts_with('.'))
        };
        own.iter().filter(|it| !extends_another(it)).map(|it| (*it).clone()).collect()
    }

    /// The refusal that a failed program's output complains of, by its name or by its kind.
    pub(in super::super) fn named_in(
        &self,
        permissions: &Permissions,
        output: &str,
    ) -> Option<Failure> {
        let refused = self.refused(permissions);
        if refused.is_empty() || !complains(output) {
            return None;
        }
        let output = main_lines(output).collect::<Vec<_>>().join("\n").to_ascii_lowercase();
        let named = refused.iter().find(|it| is_named_in(&output, it));
        let found = named.or_else(|| refused.iter().rfind(|it| error_for(it).is_match(&output)))?;
        Some(self.ask_for(&with_port_from(&output, found)).with_cause(Cause::HostClosed))
    }

    /// The refused Unix socket, if the output complains of a connection. Few errors name the path.
    pub(in super::super) fn socket_behind(
        &self,
        permissions: &Permissions,
        output: &str,
    ) -> Option<PathBuf> {
        let sockets = self.sockets();
        let own = sockets.iter().filter(|(of, _)| is_same_worktree(of, permissions));
        let mut own = own.map(|(_, path)| path);
        let last = own.clone().next_back()?;
        let output = main_lines(output).collect::<Vec<_>>().join("\n");
        if !PORT_REFUSED.is_match(&output) {
            return None;
        }
        let is_named = |path: &&PathBuf| {
            path.file_name().is_some_and(|name| output.contains(&*name.to_string_lossy()))
        };
        Some(own.rfind(is_named).unwrap_or(last).clone())
    }

    /// A refusal that may be why a program failed, if its output shows no other kind of cause.
    pub(in super::super) fn likely_behind(
        &self,
        permissions: &Permissions,
        output: &str,
    ) -> Option<Failure> {
        let refused = self.refused(permissions);
        let likely = refused.iter().find(|it| it.address().is_none()).or(refused.first())?;
        if !output.trim().is_empty() && !complains(output) {
            return None;
        }
        Some(self.ask_for(likely))
    }

    pub(in super::super) fn wanted(&self) -> Vec<HostPattern> {
        self.wanted.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    fn ask_for(&self, destination: &Destination) -> Failure {
        self.wanted.lock().unwrap_or_else(PoisonError::into_inner).extend(grant_for(destination));
        self.failure(destination)
    }

    fn failure(&self, destination: &Destination) -> Failure {
        let config = &self.config_file;
        let Some(grant) = grant_for(destination) else {
            return Failure::setup(format!("the sandbox kept it from reaching {destination}"))
                .hint("a cloud hands out its credentials there, so make the tests do without it");
        };
        let (what, item, key) = if grant.is_this_machine() {
            let port = destination.port;
            (format!("port {port} of this machine"), port.to_string(), "ports")
        } else {
            (grant.to_string(), format!("\"{grant}\""), "hosts")
        };
        Failure::setup(format!("the sandbox kept it from reaching {what}"))
            .hint(format!("to allow that, add {item} to `{key}` under [sandbox] in {config}"))
    }
}

impl Refusals {
    #[cfg(target_os = "linux")]
    pub(in super::super) fn record_socket(&self, path: PathBuf) {
        let mut sockets = self.log.sockets();
        let refusal = (self.permissions.clone(), path);
        sockets.retain(|known| *known != refusal);
        if sockets.len() == MAX_REFUSALS {
            sockets.remove(0);
        }
        sockets.push(refusal);
    }

    /// Returns what to tell the program.
    pub(in super::super) fn record(&self, destination: Destination) -> Failure {
        let failure = self.log.failure(&destination);
        let mut entries = self.log.entries();
        let own = entries.iter().filter(|(of, _)| *of == self.permissions);
        let own: Vec<_> = own.map(|(_, known)| known).collect();
        if own.len() < MAX_REFUSALS_OF_ONE_PROGRAM && !own.contains(&&destination) {
            tracing::debug!("the sandbox refuses {destination}");
            if entries.len() == MAX_REFUSALS {
                entries.pop_front();
            }
            entries.push_back((self.permissions.clone(), destination));
        }
        failure
    }
}

/// The whole permissions are not compared, since an agent's adapter adds to those of its task.
fn is_same_worktree(one: &Permissions, other: &Permissions) -> bool {
    one.writable.first().or(one.readable.first())
        == other.writable.first().or(other.readable.first())
}

fn grant_for(destination: &Destination) -> Option<HostPattern> {
    if destination.address().is_some_and(is_link_local_or_metadata) {
        return None;
    }
    if destination.is_this_machine() {
        return Some(HostPattern::local(destination.port));
    }
    HostPattern::of_url(&format!("https://{destination}"))
}

fn main_lines(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter(|line| !ASIDE.is_match(line))
}

fn complains(output: &str) -> bool {
    main_lines(output).any(|line| NETWORK_ERROR.is_match(line))
}

/// A number or a short name may be any word of the output, so its line must complain too.
fn is_named_in(output: &str, destination: &Destination) -> bool {
    let is_local = destination.is_this_machine();
    let wanted = if is_local { destination.port.to_string() } else { destination.name.clone() };
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let has_word = |line: &str| {
        line.match_indices(&wanted).any(|(at, _)| {
            !line[..at].ends_with(is_in_word) && !line[at + wanted.len()..].starts_with(is_in_word)
        })
    };
    let is_distinctive = wanted.contains('.');
    output.lines().any(|line| has_word(line) && (is_distinctive || NETWORK_ERROR.is_match(line)))
}

fn error_for(destination: &Destination) -> &'static Regex {
    if destination.is_this_machine() {
        &PORT_REFUSED
    } else if destination.address().is_some() {
        &ADDRESS_REFUSED
    } else {
        &NAME_REFUSED
    }
}

/// A refused look-up has no port, and is noted with that of HTTPS. The output may have the real one.
fn with_port_from(output: &str, destination: &Destination) -> Destination {
    let prefix = format!("{}:", destination.name);
    let port = output.split(&prefix).skip(1).find_map(|rest| {
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<NonZeroU16>().ok()
    });
    match port {
        Some(port) if destination.port == HTTPS_PORT && destination.address().is_none() => {
            Destination { port: port.get(), ..destination.clone() }
        }
        _ => destination.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explain(refused: &[(&str, u16)], output: &str) -> Option<Failure> {
        let log = Arc::new(RefusalLog::new("config.toml".into()));
        let refusals = log.begin(&Permissions::default());
        for (host, port) in refused {
            refusals.record(Destination::new(host, *port).unwrap());
        }
        let permissions = Permissions::default();
        log.named_in(&permissions, output).or_else(|| log.likely_behind(&permissions, output))
    }

    #[test]
    fn the_refusal_that_the_output_complains_of_is_the_cause() {
        let refused = [("stats.test", 443), ("files.test", 8443), ("127.0.0.1", 5432)];
        let of_host = explain(&refused, "cannot download https://files.test:8443/a").unwrap();
        assert_eq!(of_host.cause, Some(Cause::HostClosed));
        assert!(of_host.hint.unwrap().contains("\"files.test:8443\" to `hosts`"));
        let of_port = explain(&refused, "connect EACCES 127.0.0.1:5432").unwrap();
        assert!(of_port.hint.unwrap().contains("add 5432 to `ports`"));
    }

    #[test]
    fn a_refusal_that_the_output_does_not_name_is_at_most_a_possible_cause() {
        let refused = [("192.0.2.1", 80), ("stats.test", 443)];
        for output in ["", "TypeError: fetch failed"] {
            let failure = explain(&refused, output).unwrap();
            assert!(failure.cause.is_none() && failure.message.ends_with("stats.test"), "{output}");
        }
        assert_eq!(explain(&refused, "warning: cannot connect to stats.test\n1 != 2"), None);
        assert_eq!(explain(&refused, "SKIPPED [1] cannot connect to stats.test\n1 != 2"), None);
        assert_eq!(explain(&[], "cannot connect to stats.test"), None);
    }

    #[test]
    fn an_error_that_only_a_refusal_of_that_kind_explains_is_enough() {
        let refused = [("192.0.2.1", 80), ("files.test", 443), ("127.0.0.1", 5432)];
        for (output, grant) in [
            ("curl: (56) CONNECT tunnel failed, response 403", "\"files.test\""),
            ("socket.gaierror: [Errno -2] Name or service not known", "\"files.test\""),
            ("cannot fetch http://files.test:8080/a", "\"files.test:8080\""),
            ("OSError: [Errno 101] Network is unreachable", "\"192.0.2.1\""),
            ("    sock.connect(sa)\nPermissionError: [Errno 13] Permission denied", "5432"),
            (">   sock.sendto(data, to)\nE   PermissionError: Permission denied", "5432"),
        ] {
            let failure = explain(&refused, output).unwrap();
            assert_eq!(failure.cause, Some(Cause::HostClosed), "{output}");
            assert!(failure.hint.unwrap().contains(grant), "{output}");
        }
    }

    #[test]
    fn a_number_or_a_word_that_the_output_happens_to_have_is_no_cause() {
        let output = "test fetch_all failed\nexpected 80, got 81 from db";
        assert_eq!(explain(&[("127.0.0.1", 80), ("db", 443)], output).unwrap().cause, None);
    }

    #[test]
    fn a_name_is_reported_without_the_resolvers_search_domains() {
        let refused = [("files.test.corp.test", 443), ("files.test", 443)];
        assert!(explain(&refused, "").unwrap().message.ends_with(" files.test"));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_socket_that_the_output_names_comes_before_the_last_one() {
        let log = Arc::new(RefusalLog::new("config.toml".into()));
        let refusals = log.begin(&Permissions::default());
        refusals.record_socket("/run/docker.sock".into());
        refusals.record_socket("/run/bus".into());
        let behind = |output| log.socket_behind(&Permissions::default(), output);
        assert_eq!(behind("connect docker.sock: EACCES"), Some("/run/docker.sock".into()));
        assert_eq!(behind("connect: permission denied"), Some("/run/bus".into()));
        assert_eq!(behind("1 != 2"), None);
    }

    #[test]
    fn no_hint_offers_a_metadata_service() {
        let failure = explain(&[("169.254.169.254", 80)], "").unwrap();
        assert!(!failure.hint.unwrap().contains("`hosts`"));
    }
}
