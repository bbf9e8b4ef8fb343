//! Which system calls are refused, which go to the supervisor, and what their arguments mean.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_int, c_long,
    seccomp_data, sock_filter,
};

use super::super::super::launch::system_calls::Filter;

/// `AUDIT_ARCH_*`. Another architecture numbers its calls differently, so its programs cannot run.
#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
#[cfg(target_arch = "riscv64")]
const ARCHITECTURE: u32 = 0xc000_00f3;

/// The numbers from here on are those of x32, a second set of calls on x86-64.
const FIRST_X32_CALL: u32 = 0x4000_0000;

// The `libc` crate lacks these on some architectures.
const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;

const SOCKET_TYPE_BITS: c_int = 0xf;

pub(super) const ALLOW: sock_filter = step(BPF_RET, libc::SECCOMP_RET_ALLOW);

/// Bytes in the caller's memory.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u64,
    pub length: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Messages {
    /// `sendto`
    Plain { data: Span, address: Span },
    /// `sendmsg`
    One { header: u64 },
    /// `sendmmsg`
    Several { headers: u64, count: u32 },
}

/// Where a call wants a message and its sender.
#[derive(Clone, Copy)]
pub(super) enum Buffers {
    /// `recvfrom`
    Plain { data: Span, address: u64, address_length: u64 },
    /// `recvmsg`
    Header(u64),
}

#[derive(Clone, Copy)]
pub(super) enum FileRef {
    Descriptor(c_int),
    Path { folder: c_int, path: u64, flags: c_int },
}

/// A call that goes to the supervisor. Each `u64` is an address in the caller's memory.
pub(super) enum Call {
    /// Also `listen`, which binds a socket that is not yet bound.
    Bind {
        socket: c_int,
    },
    Connect {
        socket: c_int,
        address: Span,
    },
    Send {
        socket: c_int,
        messages: Messages,
        flags: c_int,
    },
    Receive {
        socket: c_int,
        buffers: Buffers,
        flags: c_int,
    },
    ChangeMode {
        file: FileRef,
        mode: u32,
    },
    OpenTerminal {
        master: c_int,
        flags: c_int,
    },
    Open {
        path: u64,
        flags: c_int,
        mode: u32,
    },
    Link {
        from: u64,
        to: u64,
    },
    Unlink {
        path: u64,
    },
    GetSegment,
    UseSegment {
        id: c_int,
    },
}

impl Call {
    pub(super) fn decode(data: &seccomp_data) -> Option<Self> {
        let args = data.args;
        let int = |at: usize| args[at] as c_int;
        let address = |at: usize| Span { start: args[at], length: u64::from(args[at + 1] as u32) };
        let send = |messages, flags| Self::Send { socket: int(0), messages, flags };
        let change_mode = |folder, path, mode: u64, flags| Self::ChangeMode {
            file: FileRef::Path { folder, path, flags },
            mode: mode as u32,
        };
        Some(match c_long::from(data.nr) {
            libc::SYS_bind | libc::SYS_listen => Self::Bind { socket: int(0) },
            libc::SYS_connect => Self::Connect { socket: int(0), address: address(1) },
            libc::SYS_sendto => {
                let data = Span { start: args[1], length: args[2] };
                send(Messages::Plain { data, address: address(4) }, int(3))
            }
            libc::SYS_sendmsg => send(Messages::One { header: args[1] }, int(2)),
            libc::SYS_sendmmsg => {
                send(Messages::Several { headers: args[1], count: args[2] as u32 }, int(3))
            }
            libc::SYS_recvfrom => {
                let data = Span { start: args[1], length: args[2] };
                let buffers = Buffers::Plain { data, address: args[4], address_length: args[5] };
                Self::Receive { socket: int(0), buffers, flags: int(3) }
            }
            libc::SYS_recvmsg => {
                Self::Receive { socket: int(0), buffers: Buffers::Header(args[1]), flags: int(2) }
            }
            libc::SYS_fchmod => {
                Self::ChangeMode { file: FileRef::Descriptor(int(0)), mode: args[1] as u32 }
            }
            libc::SYS_fchmodat => change_mode(int(0), args[1], args[2], 0),
            SYS_FCHMODAT2 => change_mode(int(0), args[1], args[2], int(3)),
            libc::SYS_ioctl => Self::OpenTerminal { master: int(0), flags: int(2) },
            libc::SYS_openat => Self::Open { path: args[1], flags: int(2), mode: args[3] as u32 },
            libc::SYS_linkat => Self::Link { from: args[1], to: args[3] },
            libc::SYS_unlinkat => Self::Unlink { path: args[1] },
            libc::SYS_shmget => Self::GetSegment,
            libc::SYS_shmat | libc::SYS_shmctl => Self::UseSegment { id: int(0) },
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => change_mode(libc::AT_FDCWD, args[0], args[1], 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => Self::Open { path: args[0], flags: int(1), mode: args[2] as u32 },
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link => Self::Link { from: args[0], to: args[1] },
            #[cfg(target_arch = "x86_64")]
            libc::SYS_unlink => Self::Unlink { path: args[0] },
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
enum Action {
    Allow,
    Supervise,
    Fail(c_int),
    /// The call does nothing, and reports success.
    Ignore,
}

/// Holds if a 32-bit word of the call, with only the bits of `mask`, equals `value`.
#[derive(Clone, Copy)]
struct Test {
    offset: u32,
    mask: c_int,
    value: c_int,
}

fn bits(argument: u32, mask: c_int, value: c_int) -> Test {
    Test { offset: std::mem::offset_of!(seccomp_data, args) as u32 + 8 * argument, mask, value }
}

fn is(argument: u32, value: c_int) -> Test {
    bits(argument, !0, value)
}

fn is_null(argument: u32) -> Vec<Test> {
    let low = is(argument, 0);
    vec![low, Test { offset: low.offset + 4, ..low }]
}

/// For one call: the first case whose tests all hold decides. With none, the call is allowed.
type Cases = Vec<(Vec<Test>, Action)>;

fn always(action: Action) -> Cases {
    vec![(Vec::new(), action)]
}

pub(in super::super) fn filter(is_supervised: bool) -> Filter {
    let mut rules = keeping_the_mark();
    if is_supervised {
        rules.extend(for_sockets());
        rules.extend(for_files());
        rules.extend(keeping_supervision());
    }
    Filter { steps: assemble(&rules), has_listener: is_supervised }
}

/// This limit marks a program's descendants, so that they can be ended.
fn keeping_the_mark() -> Vec<(c_long, Cases)> {
    let mark = libc::RLIMIT_LOCKS as c_int;
    let refuse = Action::Fail(libc::EPERM);
    vec![
        (libc::SYS_setrlimit, vec![(vec![is(0, mark)], refuse)]),
        (libc::SYS_prlimit64, vec![(is_null(2), Action::Allow), (vec![is(1, mark)], refuse)]),
    ]
}

fn for_sockets() -> Vec<(c_long, Cases)> {
    use Action::{Allow, Fail, Supervise};
    let mut socket = vec![(vec![is(0, libc::AF_UNIX)], Allow)];
    // These list interfaces, sockets and devices.
    for protocol in [libc::NETLINK_ROUTE, libc::NETLINK_SOCK_DIAG, libc::NETLINK_KOBJECT_UEVENT] {
        socket.push((vec![is(0, libc::AF_NETLINK), is(2, protocol)], Allow));
    }
    for family in [libc::AF_INET, libc::AF_INET6] {
        let kinds = [(libc::SOCK_STREAM, libc::IPPROTO_TCP), (libc::SOCK_DGRAM, libc::IPPROTO_UDP)];
        for (kind, usual_protocol) in kinds {
            for protocol in [0, usual_protocol] {
                let kind = bits(1, SOCKET_TYPE_BITS, kind);
                socket.push((vec![is(0, family), kind, is(2, protocol)], Allow));
            }
        }
    }
    socket.push((Vec::new(), Fail(libc::EPROTONOSUPPORT)));

    // A routing header sends a packet to another address than the one that was checked.
    let routing = [libc::IPV6_RTHDR, libc::IPV6_2292RTHDR, libc::IPV6_2292PKTOPTIONS]
        .map(|option| (vec![is(1, libc::IPPROTO_IPV6), is(2, option)], Fail(libc::EPERM)));
    let only_unix = vec![(vec![is(0, libc::AF_UNIX)], Allow), (vec![], Fail(libc::EOPNOTSUPP))];
    vec![
        (libc::SYS_sendto, vec![(is_null(4), Allow), (Vec::new(), Supervise)]),
        (libc::SYS_sendmsg, always(Supervise)),
        (libc::SYS_sendmmsg, always(Supervise)),
        (libc::SYS_recvfrom, vec![(is_null(4), Allow), (Vec::new(), Supervise)]),
        (libc::SYS_recvmsg, always(Supervise)),
        (libc::SYS_connect, always(Supervise)),
        (libc::SYS_bind, always(Supervise)),
        (libc::SYS_listen, always(Supervise)),
        (libc::SYS_socket, socket),
        (libc::SYS_socketpair, only_unix),
        (libc::SYS_setsockopt, routing.into()),
    ]
}

fn for_files() -> Vec<(c_long, Cases)> {
    use Action::{Fail, Supervise};
    // Terminals and shared memory are opened in these ways. Installers write their thousands of
    // files in another, with both `O_CREAT` and `O_CLOEXEC`, and so are not slowed.
    let open = |flags: u32| {
        let special = libc::O_ACCMODE | libc::O_NOFOLLOW | libc::O_DIRECTORY | libc::O_PATH;
        let special = special | libc::O_NOCTTY | libc::O_NONBLOCK;
        vec![
            (vec![bits(flags, libc::O_ACCMODE, libc::O_RDWR)], Supervise),
            (vec![bits(flags, special, libc::O_RDONLY | libc::O_NOFOLLOW)], Supervise),
            (vec![bits(flags, libc::O_ACCMODE | libc::O_CREAT, libc::O_WRONLY)], Supervise),
            (vec![bits(flags, libc::O_ACCMODE | libc::O_CLOEXEC, libc::O_WRONLY)], Supervise),
        ]
    };
    let mut rules = vec![
        (libc::SYS_openat, open(2)),
        (libc::SYS_ioctl, vec![(vec![is(1, libc::TIOCGPTPEER as c_int)], Supervise)]),
    ];
    let mut supervised = vec![libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2];
    supervised.extend([libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl]);
    #[cfg(target_arch = "x86_64")]
    {
        rules.push((libc::SYS_open, open(1)));
        supervised.extend([libc::SYS_chmod, libc::SYS_link, libc::SYS_unlink]);
    }
    // Here the C library has no `link` and `unlink` to call.
    #[cfg(not(target_arch = "x86_64"))]
    rules.extend([
        (libc::SYS_linkat, vec![(vec![is(0, libc::AT_FDCWD)], Supervise)]),
        (libc::SYS_unlinkat, vec![(vec![is(0, libc::AT_FDCWD), is(2, 0)], Supervise)]),
    ]);
    rules.extend(supervised.into_iter().map(|call| (call, always(Supervise))));

    // An access list is an extended attribute, and setting one changes the mode. Tools expect this
    // error from a file system that has no such attributes.
    let attributes = [
        [libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SYS_SETXATTRAT],
        [libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr, SYS_REMOVEXATTRAT],
    ];
    let attributes = attributes.into_iter().flatten();
    rules.extend(attributes.map(|call| (call, always(Fail(libc::EOPNOTSUPP)))));
    rules
}

fn keeping_supervision() -> Vec<(c_long, Cases)> {
    use Action::{Fail, Ignore};
    let sharing = libc::CLONE_FILES | libc::CLONE_THREAD;
    vec![
        // Its operations pass no filter.
        (libc::SYS_io_uring_setup, always(Fail(libc::ENOSYS))),
        // A process with one thread must be the only user of its descriptors. The flags of `clone3`
        // are in memory, and its callers fall back to `clone`.
        (libc::SYS_clone, vec![(vec![bits(0, sharing, libc::CLONE_FILES)], Fail(libc::EPERM))]),
        (libc::SYS_clone3, always(Fail(libc::ENOSYS))),
        // We could no longer read the calls of a process that is not dumpable.
        (libc::SYS_prctl, vec![(vec![is(0, libc::PR_SET_DUMPABLE), is(1, 0)], Ignore)]),
    ]
}

const fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: usize) -> sock_filter {
    step(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

/// Skips `steps` unless the loaded word passes the comparison.
fn unless(comparison: u32, value: u32, steps: usize) -> sock_filter {
    let jf = u8::try_from(steps).expect("the cases of one call fit in one jump");
    sock_filter { jf, ..step(BPF_JMP | comparison, value) }
}

fn finish(action: Action) -> sock_filter {
    match action {
        Action::Allow => ALLOW,
        Action::Supervise => step(BPF_RET, libc::SECCOMP_RET_USER_NOTIF),
        Action::Fail(error) => step(BPF_RET, libc::SECCOMP_RET_ERRNO | error as u32),
        Action::Ignore => step(BPF_RET, libc::SECCOMP_RET_ERRNO),
    }
}

fn assemble(rules: &[(c_long, Cases)]) -> Vec<sock_filter> {
    let mut steps = vec![
        load(std::mem::offset_of!(seccomp_data, arch)),
        sock_filter { jt: 1, ..step(BPF_JMP | BPF_JEQ, ARCHITECTURE) },
        step(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS),
        load(std::mem::offset_of!(seccomp_data, nr)),
        unless(BPF_JGE, FIRST_X32_CALL, 1),
        finish(Action::Fail(libc::ENOSYS)),
    ];
    for (call, cases) in rules {
        let mut block: Vec<_> = cases.iter().flat_map(assemble_case).collect();
        if cases.last().is_none_or(|(tests, _)| !tests.is_empty()) {
            block.push(ALLOW);
        }
        steps.push(unless(BPF_JEQ, *call as u32, block.len()));
        steps.extend(block);
    }
    steps.push(ALLOW);
    steps
}

/// It is built from its end, since each test must know how many steps follow it.
fn assemble_case((tests, action): &(Vec<Test>, Action)) -> Vec<sock_filter> {
    let mut steps = vec![finish(*action)];
    for test in tests.iter().rev() {
        steps.push(unless(BPF_JEQ, test.value as u32, steps.len()));
        if test.mask != !0 {
            steps.push(step(BPF_ALU | BPF_AND, test.mask as u32));
        }
        steps.push(load(test.offset as usize));
    }
    steps.reverse();
    steps
}
