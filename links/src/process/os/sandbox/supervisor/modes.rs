//! Changes the mode of a file only if the program may write it. Landlock does not look at modes.

use std::{io, path::Path};

use rustix::{
    fs::{FileType, Mode, OFlags, chmod, fstat},
    io::Errno,
};

use super::{
    super::{SandboxInstance, rules::Right},
    Outcome,
    caller::{Caller, Located},
    filter::FileRef,
    terminals,
};

pub(super) fn change(
    instance: &SandboxInstance,
    caller: &Caller,
    file: FileRef,
    mode: u32,
) -> io::Result<Outcome> {
    let file = match file {
        FileRef::Descriptor(number) => Located(caller.descriptor(number)?),
        FileRef::Path { folder, path, flags } => {
            let path = caller.path(path)?;
            let is_empty = path.as_os_str().is_empty();
            if is_empty && flags & libc::AT_EMPTY_PATH == 0 {
                return Err(Errno::NOENT.into());
            }
            let follows = is_empty || flags & libc::AT_SYMLINK_NOFOLLOW == 0;
            caller.locate(
                folder,
                &path,
                if follows { OFlags::empty() } else { OFlags::NOFOLLOW },
            )?
        }
    };
    let status = fstat(&file.0)?;
    let path = file.real_path()?;
    let has_no_name = status.st_nlink == 0 || path.is_relative();
    match FileType::from_raw_mode(status.st_mode) {
        FileType::Symlink => return Err(Errno::OPNOTSUPP.into()),
        // Installers set the mode of a program that they find installed.
        _ if Mode::from_raw_mode(status.st_mode) == Mode::from_raw_mode(mode) => {
            return Ok(Outcome::Value(0));
        }
        FileType::CharacterDevice if is_own_terminal(caller, &path)? => {}
        // `/dev/null` is writable, and everybody's.
        FileType::CharacterDevice | FileType::BlockDevice => return Err(Errno::PERM.into()),
        _ if has_no_name || instance.rules.allow(&path, Right::Write) => {}
        _ => return Err(Errno::PERM.into()),
    }
    chmod(file.pinned_path(), Mode::from_raw_mode(mode))?;
    Ok(Outcome::Value(0))
}

fn is_own_terminal(caller: &Caller, path: &Path) -> io::Result<bool> {
    let Some(number) = terminals::number_of(path) else { return Ok(false) };
    Ok(terminals::own_master(caller, number)?.is_some())
}
