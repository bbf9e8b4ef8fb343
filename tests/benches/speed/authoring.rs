//! How long a project's own ritual takes to start, with the real cargo.

use tests::newcomer::Newcomer;

use crate::measure::{heading, median, once, program};

pub fn run() {
    let user = Newcomer::arrives();
    user.scratch.git("", &["init", "--quiet", "shop"]);
    user.scratch.commit("shop", &[(".vekna.toml", "heal.tests = 'git grep TODO || true'")]);
    let time = |words: &str| {
        once(&program("BINARY"), &user.command("rituals", &words.split(' ').collect::<Vec<_>>()), 0)
    };
    heading(&["Work", "Time"]);
    println!("| `new` | {} |", time("new hello"));
    time("cast hello");
    println!(
        "| A built-in ritual that runs one command | {} |",
        median(9, || time("cast fix_tests"))
    );
    println!(
        "| A project's that does the same, unchanged | {} |",
        median(9, || time("cast hello"))
    );
    let edit = || {
        let path = "shop/.rituals/src/hello.rs";
        user.scratch.write(path, &user.scratch.read(path).replace("found no", "found no,"));
        time("trust");
        time("cast hello")
    };
    println!("| The same, just edited | {} |", median(3, edit));
}
