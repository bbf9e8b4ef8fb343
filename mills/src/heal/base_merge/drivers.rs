//! Runs the user's merge drivers, confined, in a pooled worktree that holds the rest of the merge.

use pacts::{
    cast::Cast,
    failure::Result,
    pool::Checkout,
    scm::{DriverMerge, Merge},
    text::{count, shell_word},
};

use crate::{heal::repair::is_read_by_prepare, specs};

const ANCESTOR: &str = ".git/driver-ancestor";
const OURS: &str = ".git/driver-ours";
const THEIRS: &str = ".git/driver-theirs";

/// `merge`, with each driver's result in place of git's. A file whose driver fails is a conflict.
pub async fn run(cast: &Cast, files: &Checkout, mut merge: Merge) -> Result<Merge> {
    let Some(other) = &files.merging else { return Ok(merge) };
    let scm = cast.services().scm().await?;
    let drivers = scm.driver_merges(&files.head, other).await?;
    if drivers.is_empty() {
        return Ok(merge);
    }
    let script: String = drivers.iter().enumerate().map(|(index, it)| script(index, it)).collect();
    let mut call = cast
        .shell(script + "true")
        .title(format!("merge drivers on {}", count(drivers.len(), "file")))
        .timeout(specs::TOOL_TIMEOUT)
        .on(files);
    if merge.conflicts.iter().any(|path| is_read_by_prepare(cast, path)) {
        call = call.unprepared();
    }
    let run = call.await?;

    let printed = if run.passed() { run.stdout.text() } else { String::new() };
    let passed: Vec<usize> = printed.lines().filter_map(|line| line.parse().ok()).collect();
    let mut merged = Vec::new();
    for (index, DriverMerge { path, .. }) in drivers.into_iter().enumerate() {
        if passed.contains(&index) {
            merge.conflicts.retain(|conflict| *conflict != path);
            merged.push(path);
        } else if !merge.conflicts.contains(&path) {
            merge.messages += &format!("CONFLICT: the merge driver failed on {path}\n");
            merge.conflicts.push(path);
        }
    }
    if let Some(tree) = &run.tree {
        merge.tree = scm.with_files(&merge.tree, tree, &merged).await?;
    }
    Ok(merge)
}

/// Prints `index` if the driver passes. As under git, the file holds our version meanwhile.
fn script(index: usize, driver: &DriverMerge) -> String {
    let DriverMerge { path, command, ancestor, ours, theirs } = driver;
    let file = shell_word(&format!("./{path}"));
    let read_ancestor = match ancestor {
        Some(ancestor) => format!("git cat-file blob {ancestor}"),
        None => "true".to_owned(),
    };
    format!(
        "{read_ancestor} > {ANCESTOR} && git cat-file blob {ours} > {OURS} && \
         git cat-file blob {theirs} > {THEIRS} && cat {OURS} > {file} && \
         sh -c {} >&2 < /dev/null && cat {OURS} > {file} && echo {index}\n",
        shell_word(&expanded(command, path))
    )
}

/// Fills in the placeholders that `gitattributes(5)` lists.
fn expanded(command: &str, path: &str) -> String {
    let mut expanded = String::new();
    let mut chars = command.chars();
    while let Some(c) = chars.next() {
        if c != '%' {
            expanded.push(c);
            continue;
        }
        match chars.next() {
            Some('O') => expanded += ANCESTOR,
            Some('A') => expanded += OURS,
            Some('B') => expanded += THEIRS,
            Some('L') => expanded += "7",
            Some('P') => expanded += &shell_word(path),
            Some('S') => expanded += "ancestor",
            Some('X') => expanded += "HEAD",
            Some('Y') => expanded += "MERGE_HEAD",
            Some('%') | None => expanded.push('%'),
            Some(other) => expanded.extend(['%', other]),
        }
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::expanded;

    #[test]
    fn placeholders_are_filled_in_and_the_path_is_quoted() {
        assert_eq!(
            expanded("unite %O %A %B -l %L -p %P 100%% %d", "a b; %A"),
            "unite .git/driver-ancestor .git/driver-ours .git/driver-theirs -l 7 -p 'a b; %A' 100% %d"
        );
    }
}
