//! What only Linux has: abstract sockets, and kernels without Landlock.
#![expect(unsafe_code, reason = "a system call can be hidden only between fork and exec")]

use std::os::{
    linux::net::SocketAddrExt,
    unix::{
        net::{SocketAddr, UnixListener, UnixStream},
        process::CommandExt,
    },
};

use tests::{
    binary::Run,
    forbidden::Kernel,
    probe::sh,
    programs::{alone, this_test_alone},
    scratch::Scratch,
};

use super::cell::Place;

#[tokio::test]
async fn its_own_sockets_work_and_an_abstract_one_outside_is_closed() {
    let address = |name: &str| SocketAddr::from_abstract_name(name).unwrap();
    if let Some(name) = alone() {
        let own = std::env::temp_dir().join("own.sock");
        let _listener = UnixListener::bind(&own).unwrap();
        UnixStream::connect(own).unwrap();
        // The kernel that closes signals closes these too.
        return assert_eq!(
            UnixStream::connect_addr(&address(&name)).is_err(),
            Kernel::this().signals
        );
    }
    let name = uuid::Uuid::new_v4().to_string();
    let _listener = UnixListener::bind_addr(&address(&name)).unwrap();
    let mut place = Place::new();
    place.permissions.readable.push(std::env::current_exe().unwrap());
    place.holds(&[&format!("{} | grep ' 1 passed'", this_test_alone(&name))]).await;
}

#[test]
fn without_landlock_nothing_runs_until_the_user_turns_the_sandbox_off() {
    let scratch = Scratch::default();
    let cast = || {
        let mut cast = scratch.cast(&[sh("touch ran")]);
        // SAFETY: it makes two system calls, and allocates nothing.
        unsafe { cast.pre_exec(hide_landlock) }.run()
    };
    let refusal = cast().exits(2).stderr;
    assert!(
        refusal.contains("Linux 5.19") && refusal.contains("`enabled = false` under [sandbox]")
    );
    assert!(!scratch.path("repo/ran").exists());

    scratch.write("home/.config/vekna/config.toml", "sandbox.enabled = false");
    cast().exits(0);
    assert!(scratch.path("repo/ran").exists());
}

/// Has the kernel answer as one that was built without Landlock.
fn hide_landlock() -> std::io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 1, libc::SYS_landlock_create_ruleset as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the filter outlives the call, which copies it.
    match unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const filter) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}
