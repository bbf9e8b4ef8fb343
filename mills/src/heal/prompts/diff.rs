//! A diff for an agent that cannot run git.

const FILE: &str = "diff --git ";

/// Each line has its number in the new file, so that findings can be anchored without counting.
/// Past `budget` bytes, the largest files are named and left out.
pub(super) fn for_reader(diff: &str, budget: usize) -> String {
    let files = numbered(diff);
    let mut by_size: Vec<_> = (0..files.len()).collect();
    by_size.sort_by_key(|&at| files[at].len());
    let mut fits = vec![false; files.len()];
    let mut spent = 0;
    for at in by_size {
        spent += files[at].len();
        fits[at] = spent <= budget;
    }
    let mut text = String::new();
    for (file, fits) in files.iter().zip(fits) {
        if fits {
            text += file;
        } else {
            text += file.lines().next().unwrap_or_default();
            text += "\n(too long to show: read the file)\n";
        }
    }
    // The diff goes in a code block, so that markup in it is not cleaned away.
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}{fence}")
}

fn numbered(diff: &str) -> Vec<String> {
    let mut files = Vec::<String>::new();
    let mut next = None::<u64>;
    for line in diff.lines() {
        if line.starts_with(FILE) {
            files.push(String::new());
            next = None;
        }
        let Some(file) = files.last_mut() else { continue };
        match (line.strip_prefix("@@ -"), next) {
            (Some(hunk), _) => {
                let start = hunk.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next());
                next = start.and_then(|start| start.parse().ok());
            }
            (None, Some(_)) if line.starts_with(['-', '\\']) => *file += "      ",
            (None, Some(number)) => {
                *file += &format!("{number:>5} ");
                next = Some(number + 1);
            }
            (None, None) => {}
        }
        file.extend([line, "\n"]);
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_and_the_largest_file_gives_way() {
        let large = format!("diff --git a/lock b/lock\n@@ -0,0 +1,99 @@\n{}", "+x\n".repeat(99));
        let small = "diff --git a/a b/a\n+++ b/a\n@@ -8,2 +9,2 @@\n ```\n-old\n+new";
        assert_eq!(
            for_reader(&format!("{large}{small}"), 200),
            "````\ndiff --git a/lock b/lock\n(too long to show: read the file)\n\
             diff --git a/a b/a\n+++ b/a\n@@ -8,2 +9,2 @@\n    9  ```\n      -old\n   10 +new\n````"
        );
    }
}
