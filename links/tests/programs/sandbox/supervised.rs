//! Terminals, shared memory, modes and daemons: a program's own work, and other programs' are closed.
#![expect(unsafe_code, reason = "the C library's own calls are what is tested")]

use std::{
    fs::{self, File},
    io::{Read, Write},
    os::{
        fd::{AsRawFd, FromRawFd},
        unix::{
            fs::{OpenOptionsExt, PermissionsExt},
            net::UnixStream,
            process::CommandExt,
        },
    },
    path::PathBuf,
    process::Command,
    ptr,
};

use pacts::process::{Gap, Processes};
use tests::{
    programs::{alone, is_alive},
    scratch::LANDLOCK_CAP,
};

use super::SandboxFixture;

const NOBODY: u32 = 65534;

/// The master end, the other end, and that end's path.
fn open_terminal() -> (File, File, PathBuf) {
    let [mut master, mut other] = [0; 2];
    // SAFETY: on success both numbers are new descriptors.
    unsafe {
        let result =
            libc::openpty(&mut master, &mut other, ptr::null_mut(), ptr::null(), ptr::null());
        assert_eq!(result, 0);
        let path = fs::read_link(format!("/proc/self/fd/{other}")).unwrap();
        (File::from_raw_fd(master), File::from_raw_fd(other), path)
    }
}

#[tokio::test]
async fn its_own_terminal_works_and_another_is_closed() {
    if let Some(users) = alone() {
        assert!(File::open(&users).is_err());
        assert!(File::options().read(true).write(true).open(&users).is_err());
        assert!(File::options().write(true).open(&users).is_err());
        assert!(fs::set_permissions(&users, PermissionsExt::from_mode(0o666)).is_err());
        let located = File::options().read(true).custom_flags(libc::O_PATH).open(users).unwrap();
        let by_descriptor = format!("/dev/fd/{}", located.as_raw_fd());
        assert!(File::options().write(true).open(by_descriptor).is_err());

        let (mut master, mut other, path) = open_terminal();
        other.write_all(b"one").unwrap();
        File::options().read(true).write(true).open(&path).unwrap().write_all(b"two").unwrap();
        File::options().write(true).open(&path).unwrap().write_all(b"3").unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", "(printf 4 > /dev/stderr); exit $?"]).stderr(other.try_clone().unwrap());
        assert!(shell.status().unwrap().success());
        let mut shown = [0; 8];
        master.read_exact(&mut shown).unwrap();
        return assert_eq!(&shown, b"onetwo34");
    }
    let (_master, _other, path) = open_terminal();
    SandboxFixture::new().assert_passes_inside(path.to_str().unwrap()).await;
}

#[tokio::test]
async fn its_own_shared_memory_works_and_another_programs_is_closed() {
    if let Some(users) = alone() {
        assert!(File::open(&users).is_err() && fs::remove_file(&users).is_err());
        assert!(File::options().read(true).write(true).open(users).is_err());
        // SAFETY: the names are C strings, and each result is checked before its use.
        unsafe {
            let made = libc::shm_open(c"/own".as_ptr(), libc::O_RDWR | libc::O_CREAT, 0o600);
            let found = libc::shm_open(c"/own".as_ptr(), libc::O_RDONLY, 0);
            assert!(made >= 0 && found >= 0);
            File::from_raw_fd(made).write_all(b"hello").unwrap();
            assert_eq!(std::io::read_to_string(File::from_raw_fd(found)).unwrap(), "hello");
            assert_eq!(libc::shm_unlink(c"/own".as_ptr()), 0);

            let lock = libc::sem_open(c"/lock".as_ptr(), libc::O_CREAT | libc::O_EXCL, 0o600, 1);
            assert_ne!(lock, libc::SEM_FAILED);
            assert_eq!([libc::sem_wait(lock), libc::sem_unlink(c"/lock".as_ptr())], [0, 0]);
        }
        return;
    }
    let users = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    SandboxFixture::new().assert_passes_inside(users.path().to_str().unwrap()).await;
    assert!(users.path().exists());
}

#[tokio::test]
async fn a_long_message_is_sent_whole_and_the_temporary_folder_has_a_short_path() {
    if alone().is_some() {
        let temporary = std::env::temp_dir();
        let added = temporary.strip_prefix(temporary.ancestors().nth(2).unwrap()).unwrap();
        assert!(added.as_os_str().len() < 10);

        let (sender, mut receiver) = UnixStream::pair().unwrap();
        let reading = std::thread::spawn(move || {
            let mut received = Vec::new();
            receiver.read_to_end(&mut received).map(|_| received)
        });
        let data: Vec<_> = (0..=250).cycle().take(9 << 20).collect();
        let sent = socket2::SockRef::from(&sender).send_vectored(&[std::io::IoSlice::new(&data)]);
        assert_eq!(sent.unwrap(), data.len());
        drop(sender);
        return assert!(reading.join().unwrap().unwrap() == data);
    }
    SandboxFixture::new().assert_passes_inside("inside").await;
}

#[tokio::test]
async fn only_a_file_that_it_may_write_changes_its_mode() {
    let mut fixture = SandboxFixture::new();
    fixture.scratch.write("data/file", "");
    fixture.grants.read.push(fixture.scratch.path("data"));
    let closed = ["home/.ssh/key", "data/file"].map(|file| fixture.scratch.path(file));
    for file in &closed {
        fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    }
    fixture
        .assert_succeed(&[
            "! chmod 644 $S/home/.ssh/key && ! chmod 644 /dev/fd/3 3< $S/data/file",
            "ln -s $S/home/.ssh/key link && ! chmod 644 link",
            "chmod 750 file && cp -a file copy && [ $(stat -c %a copy) = 750 ]",
        ])
        .await;
    for file in closed {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn a_daemon_with_a_new_session_and_no_variables_ends_with_the_call() {
    let fixture = SandboxFixture::new();
    let start = "(setsid env -i /bin/sh -c 'echo $$ > pid; exec /bin/sleep 60' <&- >&- 2>&- &)
                 until [ -s pid ]; do sleep 0.01; done";
    fixture.assert_succeed(&[start]).await;
    assert!(!is_alive(&fixture.scratch.read("work/pid")));
}

#[test]
fn what_an_older_kernel_leaves_open_is_told() {
    let open_with = |version: &str| -> Vec<_> {
        let mut fixture = SandboxFixture::new();
        fixture.env.insert(LANDLOCK_CAP.into(), version.into());
        fixture.os().gaps().into_iter().flat_map(|gaps| gaps.open).collect()
    };
    assert_eq!(open_with("2"), [Gap::Signals, Gap::Truncation]);
    assert!(open_with("4").starts_with(&[Gap::Signals]));
}

#[test]
fn all_holds_with_older_versions_of_landlock_and_for_a_normal_user() {
    // Another user may not be able to reach the build folder.
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    let program = folder.path().join("tests");
    let mut copy = Command::new("cp");
    assert!(copy.arg(std::env::current_exe().unwrap()).arg(&program).status().unwrap().success());
    for version in ["2", "4", "7"] {
        let mut tests = Command::new(&program);
        tests.args(["sandbox::", "--skip", std::thread::current().name().unwrap()]);
        tests.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").env(LANDLOCK_CAP, version);
        if rustix::process::geteuid().is_root() {
            tests.uid(NOBODY).gid(NOBODY);
        }
        let ran = tests.current_dir(&folder).output().unwrap();
        let printed = String::from_utf8_lossy(&ran.stdout);
        assert!(ran.status.success() && !printed.contains(" 0 passed"), "{version}: {printed}");
    }
}
