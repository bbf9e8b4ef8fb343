//! The long runs of `cargo xtask soak`.
#![expect(clippy::unwrap_used, reason = "a broken test set-up should panic")]

use std::{env, panic::catch_unwind, sync::Mutex, thread};

use tests::simulation::{self, Totals};

/// Most of a cast's time goes to waiting for the programs that it starts.
const SEEDS_FOR_EACH_CORE: usize = 2;

fn setting(name: &str) -> u64 {
    env::var(name).expect("run this with `cargo xtask soak`").parse().unwrap()
}

#[test]
fn no_seed_breaks_a_promise() {
    let first = setting("SOAK_FIRST");
    let seeds = Mutex::new(first..first + setting("SOAK_SEEDS"));
    let days = setting("SOAK_DAYS") as u32;
    let results = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() * SEEDS_FOR_EACH_CORE {
            scope.spawn(|| {
                let next = || seeds.lock().unwrap().next();
                while let Some(seed) = next() {
                    let result = catch_unwind(|| simulation::run(seed, days));
                    println!("seed {seed}: {:?}", result.as_ref().ok());
                    results.lock().unwrap().push(result.map_err(|_| seed));
                }
            });
        }
    });
    let results = results.into_inner().unwrap();
    println!("{:?}", results.iter().flatten().copied().sum::<Totals>());
    let failed: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn rounds_on_ten_projects_leave_memory_and_disk_flat() {
    use rustix::process::Signal;
    use tests::{
        binary::{Background, eventually},
        heal::HealFixture,
    };

    let rounds = setting("SOAK_ROUNDS") as usize;
    let fixture = HealFixture::local();
    let folders: Vec<_> = (0..10).map(|number| format!("project{number}")).collect();
    folders.iter().for_each(|folder| fixture.second_project(folder, "red"));
    let paths: Vec<_> = folders.iter().map(|folder| fixture.scratch.path(folder)).collect();
    fixture.set(&format!("heal.projects = {paths:?}"));
    let cast = Background::start(&mut fixture.command("heal.mine --all --every=1ms --json"));
    let mut measures = Vec::new();
    for round in 1..=rounds {
        eventually(|| {
            thread::sleep(std::time::Duration::from_millis(100));
            cast.stdout().lines().count() >= round
        });
        if round % 50 == 0 && round < rounds / 2 {
            let commit = format!("echo bug {round} >> src/code; git commit -qam Edit");
            let folder = &folders[round / 50 % folders.len()];
            fixture
                .bash(&format!("cd ../{folder}; git switch -q red; {commit}; git switch -q main"));
        }
        if round % (rounds / 4) == 0 {
            let status = format!("/proc/{}/status", cast.child.id());
            let memory = fixture.bash(&format!("awk '/RssAnon/ {{ print $2 }}' {status}"));
            let disk = fixture.bash(
                "cd ..; du -sck --apparent-size home project* 2> /dev/null | tail -n 1 | cut -f 1",
            );
            println!("round {round}: {memory} kB of memory, {disk} kB on disk");
            measures.push([memory, disk].map(|text| text.parse::<u64>().unwrap()));
        }
    }
    cast.signal(Signal::TERM).exits(143);
    let [memory, disk] = [0, 1].map(|kind| measures.iter().map(|it| it[kind]).collect::<Vec<_>>());
    assert!(memory[3] <= memory[0] + 2048, "{memory:?}");
    // The rounds around a repair are kept until the journal has 200 casts. No other round is.
    let repairs_in_a_quarter = rounds as u64 / 4 / 50;
    assert!(disk[1] <= disk[0] + 1024 * (repairs_in_a_quarter + 1), "{disk:?}");
    assert!(disk[3] <= disk[1] + 256, "{disk:?}");
}
