//! The process adapter, on real processes.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use links::process::os::Os;
use pacts::{
    failure::FailureKind,
    journal::CastId,
    process::{Captured, Confinement, Exit, Permissions, Processes, Spawn},
    project::SandboxSettings,
    text::digest,
};
use tests::{
    programs::{AMPLE, alone, is_alive, kill, this_test_alone, written},
    scratch::Scratch,
};

/// Programs here work in the whole scratch folder, which holds the home and so must be granted.
pub fn os(scratch: &Scratch) -> Arc<Os> {
    let grants = SandboxSettings { write: vec![scratch.path("")], ..SandboxSettings::default() };
    Arc::new(Os::new(scratch.env().into_iter().collect(), grants))
}

fn confined(scratch: &Scratch, script: &str) -> Spawn {
    let permissions = Permissions { writable: vec![scratch.path("")], ..Permissions::default() };
    Spawn::new("bash", scratch.path(""), Confinement::Confined(permissions)).args(["-c", script])
}

fn unconfined(scratch: &Scratch, script: &str) -> Spawn {
    Spawn { confinement: Confinement::Unconfined, ..confined(scratch, script) }
}

async fn printed(os: &Os, spawn: Spawn) -> String {
    let captured = os.capture(spawn, b"", AMPLE).await.unwrap();
    assert_eq!(captured.exit, Exit::Code(0), "{}", captured.stderr);
    String::from_utf8(captured.stdout).unwrap()
}

/// No other test, here or in another run, has this id.
fn cast_id(scratch: &Scratch, name: &str) -> CastId {
    CastId::new(digest([scratch.path(name).to_str().unwrap()]))
}

#[tokio::test]
async fn a_program_gives_its_streams_and_its_exit() {
    let scratch = Scratch::default();
    let os = os(&scratch);
    let ran = os.capture(confined(&scratch, "cat; echo oh >&2; exit 3"), b"\xff\0", AMPLE).await;
    let stderr = "oh\n".into();
    assert_eq!(ran, Ok(Captured { exit: Exit::Code(3), stdout: b"\xff\0".into(), stderr }));
    let killed = os.capture(confined(&scratch, "kill -9 $$"), b"", AMPLE).await.unwrap();
    assert_eq!(killed.exit, Exit::Signal(9));
}

#[tokio::test]
async fn a_program_has_no_terminal_and_the_usual_signals() {
    let scratch = Scratch::default();
    let script = "(: </dev/tty) 2>/dev/null || echo none; yes | head -1; echo ${PIPESTATUS[0]}";
    assert_eq!(printed(&os(&scratch), confined(&scratch, script)).await, "none\ny\n141\n");
}

#[tokio::test]
async fn what_cannot_start_says_why() {
    let scratch = Scratch::default();
    let os = os(&scratch);
    let failure = async |spawn| os.start(spawn).await.err().unwrap();

    let missing = failure(Spawn { program: "absent".into(), ..confined(&scratch, "") }).await;
    assert_eq!(missing.kind, FailureKind::Setup);
    assert_eq!(missing.message, "cannot start `absent`: no such program");
    let nowhere = failure(Spawn { cwd: "/no/where".into(), ..confined(&scratch, "") }).await;
    assert_eq!(nowhere.message, "cannot start `bash`: no folder /no/where");
    let nul = failure(confined(&scratch, "a\0b")).await;
    assert_eq!(nul.message, "cannot start `bash`: an argument or a variable holds a NUL byte");
    let long = failure(confined(&scratch, "").env("LONG", "x".repeat(3 << 20))).await;
    assert_eq!(long.message, "cannot start `bash`: an argument or a variable is too long");
}

#[tokio::test]
async fn the_working_folder_is_never_searched_for_a_program() {
    let scratch = Scratch::default();
    let tool = scratch.script("bin/tool", "echo installed");
    scratch.script("tool", "echo planted");
    let os = os(&scratch);
    assert_eq!((os.find("tool"), os.find("absent")), (Some(tool), None));

    let spawn = |program| Spawn::new(program, scratch.path(""), Confinement::Unconfined);
    let path = format!(".::{}:/usr/bin:/bin", scratch.path("bin").display());
    assert_eq!(printed(&os, spawn("tool").env("PATH", path)).await, "installed\n");
    assert_eq!(printed(&os, spawn("./tool")).await, "planted\n");
}

#[tokio::test]
async fn a_confined_program_sees_only_the_variables_that_are_granted() {
    let scratch = Scratch::default();
    let mut env: BTreeMap<_, _> = scratch.env().into_iter().collect();
    for name in ["GH_TOKEN", "NPM_TOKEN", "MODEL_KEY", "PLAIN", "UNSET"] {
        env.insert(name.into(), name.to_lowercase());
    }
    let os = Os::new(
        env,
        SandboxSettings {
            variables: vec!["NPM_*".into()],
            write: vec![scratch.path("")],
            ..Default::default()
        },
    );
    let script = "echo $GH_TOKEN $NPM_TOKEN $MODEL_KEY $PLAIN $UNSET $GIVEN_KEY";

    let mut spawn = confined(&scratch, script).unset("UNSET").env("GIVEN_KEY", "given");
    assert_eq!(printed(&os, spawn.clone()).await, "npm_token given\n");
    spawn.confinement = Confinement::Confined(Permissions {
        variables: vec!["MODEL_KEY".into()],
        ..Permissions::default()
    });
    assert_eq!(printed(&os, spawn).await, "npm_token model_key given\n");
    let all = printed(&os, unconfined(&scratch, script)).await;
    assert_eq!(all, "gh_token npm_token model_key plain unset\n");
}

#[tokio::test]
async fn a_call_ends_with_its_command() {
    let scratch = Scratch::default();
    for spawn in [confined, unconfined] {
        let pid = printed(&os(&scratch), spawn(&scratch, "sleep 600 & echo $!")).await;
        assert!(!is_alive(&pid));
    }
}

#[tokio::test]
async fn a_timeout_lets_the_program_clean_up() {
    let scratch = Scratch::default();
    let os = os(&scratch);
    let script = "trap 'sleep 0.05 && echo >cleaned; exit' TERM; echo >ready; sleep 600 & wait";
    let mut running = os.start(confined(&scratch, script)).await.unwrap();
    written(&scratch, "ready").await;
    assert_eq!(running.process.wait_at_most(Duration::ZERO).await, Ok(Exit::TimedOut));
    assert_eq!(scratch.read("cleaned"), "\n");
}

#[tokio::test]
async fn a_program_that_ignores_term_is_killed() {
    let scratch = Scratch::default();
    let script = "trap '' TERM; sleep 600 & echo $! >child; wait";
    let mut running = os(&scratch).start(confined(&scratch, script)).await.unwrap();
    let child = written(&scratch, "child").await;
    assert_eq!(running.process.end().await, Ok(Exit::Signal(9)));
    assert!(!is_alive(&child));
}

#[tokio::test]
async fn a_dropped_program_is_gone_after_the_wait_for_dropped_ones() {
    let scratch = Scratch::default();
    let os = os(&scratch);
    let script = "( (while :; do echo >>log; sleep 0.01; done) & echo $! >grandchild; wait ); :";
    let running = os.start(confined(&scratch, script)).await.unwrap();
    let other = os.start(confined(&scratch, "echo $$ >other; sleep 600")).await.unwrap();
    let grandchild = written(&scratch, "grandchild").await;
    drop(running);
    os.wait_for_dropped().await;
    assert!(!is_alive(&grandchild));
    assert!(is_alive(&written(&scratch, "other").await));
    drop(other);
    os.wait_for_dropped().await;
}

#[tokio::test]
async fn the_daemon_of_an_unconfined_program_stays_and_holds_nothing_open() {
    let scratch = Scratch::default();
    // It keeps standard input, which is full, and standard error.
    let script = "(exec >/dev/null; echo >ready; exec sleep 600) <&0 &
        until [ -e ready ]; do sleep 0.01; done; echo $!";
    let input = vec![0; 1 << 20];
    let ran = os(&scratch).capture(unconfined(&scratch, script), &input, AMPLE).await.unwrap();
    let daemon = String::from_utf8(ran.stdout).unwrap();
    assert!(is_alive(&daemon));
    kill(&daemon);
}

#[tokio::test]
async fn leftovers_are_those_of_an_earlier_run_of_that_very_cast() {
    let scratch = Scratch::default();
    let dead = cast_id(&scratch, "dead");
    let other = cast_id(&scratch, "other");
    let mut held = Vec::new();
    let mut start = async |os: &Os, cast: &CastId, name: &str| {
        os.own(cast);
        let script = format!("env -i sleep 600 & echo $! >{name}; wait");
        held.push(os.start(confined(&scratch, &script)).await.unwrap());
        written(&scratch, name).await
    };
    let earlier = os(&scratch);
    let resumed = os(&scratch);
    let left = start(&earlier, &dead, "left").await;
    let strangers = start(&earlier, &other, "strangers").await;
    let ours = start(&resumed, &dead, "ours").await;

    resumed.end_leftovers(&dead).await.unwrap();
    assert_eq!([&left, &strangers, &ours].map(|pid| is_alive(pid)), [false, true, true]);
}

#[tokio::test]
async fn a_resume_from_inside_the_dead_cast_spares_itself_and_its_ancestors() {
    let scratch = Scratch::default();
    let os = os(&scratch);
    if let Some(cast) = alone() {
        return os.end_leftovers(&CastId::new(cast)).await.unwrap();
    }
    let cast = cast_id(&scratch, "dead");
    os.own(&cast);
    let script = format!("sleep 60 & {} >&2 && wait $!; echo $?", this_test_alone(cast.as_str()));
    assert_eq!(printed(&os, unconfined(&scratch, &script)).await, "143\n");
}

#[tokio::test]
async fn gits_credential_cache_outlives_the_call_that_started_it() {
    let scratch = Scratch::default();
    let os = os(&scratch);
    let cache = |action| format!("git credential-cache --timeout 60 --socket $PWD/c/s {action}");
    let host = r"protocol=https\nhost=example.invalid\n";
    let store = format!(r"printf '{host}username=author\npassword=dummy\n' | {}", cache("store"));
    printed(&os, unconfined(&scratch, &store)).await;
    let get = format!("printf '{host}' | {}; {}", cache("get"), cache("exit"));
    assert!(printed(&os, unconfined(&scratch, &get)).await.contains("password=dummy"));
}

#[test]
fn a_runtime_that_shuts_down_takes_its_programs_with_it() {
    let scratch = Scratch::default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (_running, pid) = runtime.block_on(async {
        let spawn = confined(&scratch, "sleep 600 & echo $! >pid; wait");
        (os(&scratch).start(spawn).await.unwrap(), written(&scratch, "pid").await)
    });
    drop(runtime);
    let began = std::time::Instant::now();
    while is_alive(&pid) {
        assert!(began.elapsed() < AMPLE);
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[cfg(target_os = "linux")]
mod escapes {
    use super::*;

    /// Job control gives a group of its own; `setsid` a session; `env -i` wipes the marks.
    const WAYS: [&str; 5] = [
        "set -m; env -i sleep 600 >/dev/null 2>&1 & echo $!",
        "setsid sleep 600 >/dev/null 2>&1 & echo $!",
        "(setsid sleep 600 >/dev/null 2>&1 & echo $!)",
        "(env -i setsid sleep 600 & echo $!)",
        "setsid bash -c 'env -i sleep 600 & echo $! >&3; wait' 3>fifo >/dev/null 2>&1 & head -1 fifo",
    ];

    #[tokio::test]
    async fn none_outlives_a_confined_program() {
        let scratch = Scratch::default();
        let os = os(&scratch);
        printed(&os, confined(&scratch, "mkfifo fifo")).await;
        // Often, since the program's exit races with the escape.
        for way in WAYS.repeat(20) {
            assert!(!is_alive(&printed(&os, confined(&scratch, way)).await), "{way}");
        }
    }

    #[tokio::test]
    async fn ending_one_tree_ends_all_of_it_and_no_other() {
        let scratch = Scratch::default();
        let os = os(&scratch);
        printed(&os, confined(&scratch, "mkfifo fifo")).await;
        let start = async |name: &str| {
            let script = format!("{{ {}; }} >new; mv new {name}; sleep 600", WAYS.join("; "));
            let script = script.replace("set -m;", "");
            let running = os.start(unconfined(&scratch, &script)).await.unwrap();
            (running, written(&scratch, name).await)
        };
        let (mut first, firsts) = start("first").await;
        let (mut second, seconds) = start("second").await;
        assert_eq!(firsts.lines().count(), WAYS.len());

        assert_eq!(first.process.end().await, Ok(Exit::Signal(15)));
        assert!(!firsts.lines().any(is_alive));
        assert!(seconds.lines().all(is_alive));
        second.process.end().await.unwrap();
        assert!(!seconds.lines().any(is_alive));
    }
}
