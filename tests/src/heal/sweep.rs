//! The main job, as it must go on every forge and with every agent.

use super::{HealFixture, Healing, failed, passed};
use crate::forge::Fixture;

const BRANCHES: [&str; 6] = ["conflicting", "red", "unfixable", "healthy", "waiting", "main"];

/// Heals five pull requests while the user has work under way, and then casts again. Gives the
/// first cast.
pub fn five_pull_requests<F: Fixture>(fixture: &HealFixture<F>) -> Healing {
    fixture.advance("main", &[(".gitignore", "*.local\n")]);
    fixture.conflicting("conflicting");
    fixture.red("red");
    fixture.pull_with("unfixable", &[("src/code", "hopeless\n")], &[failed("test")]);
    fixture.green("healthy", &[("src/code", "fine\n")]);
    fixture.red("waiting");
    fixture.label("waiting", "pr::wait");
    fixture.bash(
        "echo stashed >> README.md; git stash -q; echo staged > staged; git add staged
         echo dirty >> README.md; echo untracked > untracked; echo ignored > notes.local",
    );
    let published = || BRANCHES.map(|branch| fixture.published_head(branch));
    let local = || BRANCHES.map(|branch| fixture.git(&format!("rev-parse refs/heads/{branch}")));
    let (checkout, before) = (fixture.checkout(), published());

    let first = fixture.cast("heal.mine --bound 2").ends("healed healed blocked healthy skipped");
    let first = first.agent_calls(4).says("unfixable", "`check` still fails after 2 attempts");

    let after = published();
    assert_eq!(fixture.tip("conflicting", "%P"), format!("{} {}", before[0], before[5]));
    assert_eq!(fixture.file("conflicting", "src/conflicting"), "ours\ntheirs");
    assert_eq!(fixture.tip("red", "%P"), before[1]);
    assert_eq!(fixture.file("red", "src/code"), "fix");
    assert_eq!(after[2..], before[2..]);
    assert!(fixture.bash(&first.how_to_see("unfixable")).contains("+hopeless, tried, tried"));
    assert_eq!(fixture.checkout(), checkout);
    // On the local forge, moving the branch is the push.
    let is_local = first.row("red").url.is_none();
    assert_eq!(local(), if is_local { after.clone() } else { before });

    after[..2].iter().for_each(|head| fixture.set_check(head, &passed("test")));
    fixture.cast("heal.mine").ends("healthy healthy blocked healthy skipped").agent_calls(0);
    assert_eq!(published(), after);
    assert_eq!(fixture.checkout(), checkout);
    first
}
