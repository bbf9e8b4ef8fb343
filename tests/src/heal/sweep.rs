//! The main job, as it must go on every forge and with every agent.

use super::{Bench, Healing, failed, passed};
use crate::forge::Fixture;

const BRANCHES: [&str; 6] = ["conflicting", "red", "unfixable", "healthy", "waiting", "main"];

/// Heals five pull requests while the user has work under way, and then casts again. Gives the
/// first cast.
pub fn five_pull_requests<F: Fixture>(bench: &Bench<F>) -> Healing {
    bench.advance("main", &[(".gitignore", "*.local\n")]);
    bench.conflicting("conflicting");
    bench.red("red");
    bench.pull_with("unfixable", &[("src/code", "hopeless\n")], &[failed("test")]);
    bench.green("healthy", &[("src/code", "fine\n")]);
    bench.red("waiting");
    bench.label("waiting", "pr::wait");
    bench.bash(
        "echo stashed >> README.md; git stash -q; echo staged > staged; git add staged
         echo dirty >> README.md; echo untracked > untracked; echo ignored > notes.local",
    );
    let published = || BRANCHES.map(|branch| bench.published_head(branch));
    let local = || BRANCHES.map(|branch| bench.git(&format!("rev-parse refs/heads/{branch}")));
    let (checkout, before) = (bench.checkout(), published());

    let first = bench.cast("heal.mine --bound 2").ends("healed healed blocked healthy skipped");
    let first = first.agent_calls(4).says("unfixable", "`check` still fails after 2 attempts");

    let after = published();
    assert_eq!(bench.tip("conflicting", "%P"), format!("{} {}", before[0], before[5]));
    assert_eq!(bench.file("conflicting", "src/conflicting"), "ours\ntheirs");
    assert_eq!(bench.tip("red", "%P"), before[1]);
    assert_eq!(bench.file("red", "src/code"), "fix");
    assert_eq!(after[2..], before[2..]);
    assert!(bench.bash(&first.how_to_see("unfixable")).contains("+hopeless, tried, tried"));
    assert_eq!(bench.checkout(), checkout);
    // On the local forge, moving the branch is the push.
    let is_local = first.row("red").url.is_none();
    assert_eq!(local(), if is_local { after.clone() } else { before });

    after[..2].iter().for_each(|head| bench.set_check(head, &passed("test")));
    bench.cast("heal.mine").ends("healthy healthy blocked healthy skipped").agent_calls(0);
    assert_eq!(published(), after);
    assert_eq!(bench.checkout(), checkout);
    first
}
