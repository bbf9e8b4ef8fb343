//! The binary on Linux, also where the kernel lacks something.
#![expect(unsafe_code, reason = "a system call can be hidden only between fork and exec")]

use std::{net::TcpListener, os::unix::process::CommandExt};

use tests::{
    binary::Run,
    heal::{HealFixture, failed},
    probe::sh,
    scratch::Scratch,
};

#[test]
fn a_port_that_only_the_branch_needs_is_named_and_costs_no_agent_call() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let fixture = HealFixture::local();
    fixture.pull_with("red", &[("src/code", "bug\n"), ("database", "")], &[failed("test")]);
    fixture.gate(&format!("[ ! -e database ] || : > /dev/tcp/127.0.0.1/{port} && tests"));
    let cast = fixture.cast("heal.mine").ends("blocked").agent_calls(0);
    cast.says("red", &format!("add {port} to `ports`"));

    fixture.set(&format!("sandbox.ports = [{port}]"));
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn a_unix_socket_is_named_although_the_error_does_not_name_it() {
    let fixture = HealFixture::local();
    let socket = fixture.scratch.path("database.sock");
    tests::forbidden::listen(&socket);
    fixture.pull_with("red", &[("src/code", "bug\n"), ("database", "")], &[failed("test")]);
    let connect = format!("git credential-cache --socket={} exit", socket.display());
    fixture.gate(&format!("[ ! -e database ] || {connect} && tests"));
    let cast = fixture.cast("heal.mine").ends("blocked").agent_calls(0);
    cast.says("red", "to `sockets`");

    fixture.set(&format!("sandbox.sockets = [{socket:?}]"));
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn where_the_network_cannot_be_closed_the_first_cast_and_doctor_say_so() {
    let scratch = Scratch::default();
    let as_in_docker = |mut command: std::process::Command| {
        // SAFETY: it makes two system calls, and allocates nothing.
        unsafe { command.pre_exec(|| hide(libc::SYS_pidfd_getfd)) }.run()
    };
    let cast = || as_in_docker(scratch.cast(&[sh("test -n \"$HTTPS_PROXY\"")])).exits(0).stderr;
    assert!(cast().contains("- the whole network"));
    assert!(!cast().contains("- the whole network"));
    let doctor = as_in_docker(scratch.rituals(&["doctor", "--json"])).stdout;
    assert!(doctor.contains("- the whole network") && doctor.contains("SYS_PTRACE"), "{doctor}");
}

#[test]
fn without_landlock_nothing_runs_until_the_user_turns_the_sandbox_off() {
    let scratch = Scratch::default();
    let cast = || {
        let mut cast = scratch.cast(&[sh("touch ran")]);
        // SAFETY: it makes two system calls, and allocates nothing.
        unsafe { cast.pre_exec(|| hide(libc::SYS_landlock_create_ruleset)) }.run()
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

/// Has the kernel answer as one that was built without this system call.
fn hide(call: libc::c_long) -> std::io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 1, call as u32),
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
