//! The repository that programs in a slot see. It has the objects of one pull request and nothing
//! else of the user's, so git works there and can harm nothing.

use std::{
    fs, io,
    os::unix::ffi::OsStrExt,
    path::Path,
    time::{Duration, SystemTime},
};

use pacts::pool::Checkout;

use super::{
    Shared,
    files::{self, Modified},
    objects::{self, VisibleObjects},
};

/// The name of the file that lists the paths that the branch changes, one on a line.
pub const CHANGED: &str = "rituals-changed";

pub fn write(
    shared: &Shared,
    root: &Path,
    index: &Path,
    checkout: &Checkout,
    visible: &VisibleObjects,
    changed: &[String],
) -> io::Result<()> {
    let dot_git = root.join(".git");
    let user_git_dir = &shared.git.common_dir;
    files::remove(&dot_git)?;
    for folder in ["objects/info", "refs", "info"] {
        fs::create_dir_all(dot_git.join(folder))?;
    }
    let write_file = |name: &str, content: &[u8]| fs::write(dot_git.join(name), content);
    let Checkout { head, branch, merging, base, base_head, .. } = checkout;

    objects::borrow_from(&dot_git.join("objects"), &visible.folders)?;
    write_file("config", config(shared, checkout).as_bytes())?;
    write_file("HEAD", format!("ref: refs/heads/{branch}\n").as_bytes())?;
    // Packed, so that no branch's name is ever used as a path.
    let mut refs = format!("{head} refs/heads/{branch}\n{base_head} refs/remotes/origin/{base}\n");
    if base != branch {
        refs += &format!("{base_head} refs/heads/{base}\n");
    }
    refs += &visible.tags;
    write_file("packed-refs", refs.as_bytes())?;
    if let Some(merging) = merging {
        write_file("MERGE_HEAD", format!("{merging}\n").as_bytes())?;
        write_file("MERGE_MSG", format!("Merge branch '{base}' into {branch}\n").as_bytes())?;
    }
    write_file(
        CHANGED,
        changed.iter().flat_map(|path| [path, "\n"]).collect::<String>().as_bytes(),
    )?;

    // Git trusts an index only about files that are older than it, so its age must be kept.
    fs::copy(index, dot_git.join("index"))?;
    fs::File::open(dot_git.join("index"))?.set_modified(index.metadata()?.modified()?)?;
    for name in ["shallow", "info/exclude", "info/attributes"] {
        if user_git_dir.join(name).is_file() {
            fs::copy(user_git_dir.join(name), dot_git.join(name))?;
        }
    }
    // The hooks are copied, or a `prepare` that installs hooks would write to the user's folder.
    fs::create_dir(dot_git.join("hooks"))?;
    for hook in fs::read_dir(user_git_dir.join("hooks")).into_iter().flatten() {
        let hook = hook?;
        if !hook.file_name().as_bytes().ends_with(b".sample") {
            let copy = dot_git.join("hooks").join(hook.file_name());
            files::copy(&hook.path(), &copy, Modified::Now)?;
        }
    }
    Ok(())
}

/// Git reads every file that is as new as its index. A `prepare` that asks git for the project's
/// version would then seem to depend on all those files.
pub fn trust_index(root: &Path) -> io::Result<()> {
    let later = SystemTime::now() + Duration::from_secs(1);
    fs::File::open(root.join(".git/index"))?.set_modified(later)
}

fn config(shared: &Shared, checkout: &Checkout) -> String {
    let sha256 = checkout.head.as_str().len() == 64;
    let hooks = shared.hooks_path.as_ref().map(|path| path.to_string_lossy());
    let mut settings: Vec<_> =
        shared.program_settings.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    if sha256 {
        settings.push(("core.repositoryformatversion", "1"));
        settings.push(("extensions.objectformat", "sha256"));
    } else {
        settings.push(("core.repositoryformatversion", "0"));
    }
    settings.extend([("commit.gpgsign", "false"), ("gc.auto", "0")]);
    if let Some(path) = &hooks {
        settings.push(("core.hooksPath", path));
    }
    let sections = settings.into_iter().filter_map(|(key, value)| {
        let (section, name) = key.split_once('.')?;
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        Some(format!("[{section}]\n\t{name} = \"{value}\"\n"))
    });
    sections.collect()
}
