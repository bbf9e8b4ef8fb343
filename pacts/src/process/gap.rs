//! What the sandbox cannot close on some systems.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    Network,
    LocalPorts,
    UnixSockets,
    AbstractSockets,
    SharedMemory,
    FileModes,
    Signals,
    Truncation,
    Daemons,
    Keychain,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Network => "the whole network, to a program that ignores the proxy",
            Self::LocalPorts => "every port of this machine",
            Self::UnixSockets => {
                "Unix sockets, such as the keyring's, ssh-agent's, Docker's and the session bus; \
                 the last two lead out of the sandbox"
            }
            Self::AbstractSockets => "Unix sockets with abstract names, such as the X server's",
            Self::SharedMemory => "your other programs' shared memory",
            Self::FileModes => "changing the mode of a closed file of yours",
            Self::Signals => "signals to your other processes",
            Self::Truncation => "emptying a closed file of yours",
            Self::Daemons => "outliving the cast, for a daemon that clears its environment",
            Self::Keychain => "the keychain's service; only the keychain's files are closed",
        })
    }
}

/// Things that stay open for one reason.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gaps {
    /// A clause, such as "Linux is older than 6.12".
    pub because: String,
    pub open: Vec<Gap>,
}

impl fmt::Display for Gaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "because {}, the sandbox leaves open:", self.because)?;
        self.open.iter().try_for_each(|gap| write!(f, "\n- {gap}"))
    }
}
