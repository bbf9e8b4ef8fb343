//! The binary on a Linux kernel that has no Landlock.
#![expect(unsafe_code, reason = "a system call can be hidden only between fork and exec")]

use std::os::unix::process::CommandExt;

use tests::{binary::Run, probe::sh, scratch::Scratch};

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
