use super::*;

const PATH: &str = "CHANGELOG.md";

#[test]
fn entries_of_both_sides_are_kept() {
    let texts =
        ["## Unreleased¶- Old.", "## Unreleased¶- Old.¶- Mine.", "## Unreleased¶- Old.¶- Theirs."];
    merges((PATH, texts), "## Unreleased¶- Old.¶- Theirs.¶- Mine.");
}

#[test]
fn headings_that_both_add_are_kept_once() {
    let file = |body: &str| format!("# Changes¶¶{body}## 1.0¶¶- Old.");
    let branch = file("## Unreleased¶¶### Added¶¶- A.¶¶### Fixed¶¶- Mine.¶¶");
    let base = file("## Unreleased¶¶### Fixed¶¶- Theirs.¶¶");
    let expected = file("## Unreleased¶¶### Fixed¶¶- Theirs.¶- Mine.¶¶### Added¶¶- A.¶¶");
    merges((PATH, [&file(""), &branch, &base]), &expected);
}

#[test]
fn an_entry_stays_out_of_a_release_that_the_base_has_made() {
    let cases = [
        // Git merges this one with no conflict.
        (
            [
                "## Unreleased¶¶- A.¶- B.",
                "## Unreleased¶¶- A.¶- B.¶- Mine.",
                "## Unreleased¶¶## 2.0¶¶- A.¶- B.",
            ],
            "## Unreleased¶¶- Mine.¶¶## 2.0¶¶- A.¶- B.",
        ),
        (
            [
                "## Unreleased¶¶- A.",
                "## Unreleased¶¶- One.¶- Two.¶- A.",
                "## Unreleased¶¶- New.¶¶## 2.0¶¶- A.",
            ],
            "## Unreleased¶¶- One.¶- Two.¶- New.¶¶## 2.0¶¶- A.",
        ),
        (
            [
                "## [Unreleased]¶¶- A.",
                "## [Unreleased]¶¶- A.¶¶### Fixed¶¶- Mine.",
                "## [2.0] - 2020-01-01¶¶- A.",
            ],
            "## [Unreleased]¶¶### Fixed¶¶- Mine.¶¶## [2.0] - 2020-01-01¶¶- A.",
        ),
        (
            [
                "2.0 (unreleased)¶***¶¶* A.",
                "2.0 (unreleased)¶***¶¶* A.¶* Mine.",
                "2.0 (2020-01-01)¶***¶¶* A.",
            ],
            "Unreleased¶**********¶¶* Mine.¶¶2.0 (2020-01-01)¶***¶¶* A.",
        ),
        (
            [
                "## 2.0 (Next)¶¶- A.",
                "## 2.0 (Next)¶¶- A.¶- Mine.",
                "## 2.1 (Next)¶¶## 2.0 (2020/01/01)¶¶- A.",
            ],
            "## 2.1 (Next)¶¶- Mine.¶¶## 2.0 (2020/01/01)¶¶- A.",
        ),
        (
            [
                "V 2.0¶-----¶¶Unreleased¶¶- A.",
                "V 2.0¶-----¶¶Unreleased¶¶- A.¶- Mine,¶  too.",
                "V 2.0¶-----¶¶Released today¶¶- A.",
            ],
            "Unreleased¶----------¶¶- Mine,¶  too.¶¶V 2.0¶-----¶¶Released today¶¶- A.",
        ),
    ];
    for (texts, expected) in cases {
        merges((PATH, texts), expected);
    }
}

#[test]
fn what_belongs_to_a_release_stays_in_it() {
    let cases = [
        // It is reworded, released by the base itself, or written into an old release on purpose.
        [
            "## Unreleased¶- Add teh flag.",
            "## Unreleased¶- Add the flag.",
            "## 2.0¶- Add teh flag.",
            "## 2.0¶- Add the flag.",
        ],
        ["## Unreleased¶- A.", "## Unreleased¶- A.¶- B.", "## 2.0¶- A.¶- B.", "## 2.0¶- A.¶- B."],
        ["## 1.0¶- A.", "## 1.0¶- A.¶- B.", "## 2.0¶## 1.0¶- A.", "## 2.0¶## 1.0¶- A.¶- B."],
    ];
    for [fork, branch, base, merged] in cases {
        let texts = [fork, branch, base].map(text);
        assert_eq!(
            changelog::keep_unreleased(PATH, versions(&texts), &text(merged)),
            None,
            "{merged}"
        );
    }
}

#[test]
fn two_wordings_of_one_entry_are_left() {
    let [short, long] = ["- Keep a stray return.", "- Keep a stray return at the end."];
    let texts = ["", short, long].map(|entry| text(&format!("## Unreleased¶- Old.¶{entry}")));
    assert_eq!(merge(PATH, versions(&texts)), Err(Doubt::Duplicate(short.into())));

    let [one, other] = ["- Bump serde to 1.2.0.", "- Bump tokio to 1.2.0."];
    let [branch, base] = [one, other].map(|entry| format!("## Unreleased¶{entry}"));
    merges((PATH, ["## Unreleased", &branch, &base]), &format!("{base}¶{one}"));
}

#[test]
fn two_releases_at_one_place_are_left() {
    doubts((PATH, ["## 1.0", "## 1.1¶- A.¶## 1.0", "## 2.0¶- B.¶## 1.0"]), Doubt::SamePlace);
}
