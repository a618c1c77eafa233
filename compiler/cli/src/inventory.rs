//! A record of the files that we wrote to a folder, so that we never replace one of the user's.

use crate::package::Files;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path};
use tflite_aot_compiler::write_files;

/// Each line is a checksum and a path.
const INVENTORY: &str = ".tflite-aot";

/// It ignores carriage returns, which Git may add.
fn line(path: &Path, contents: &[u8]) -> String {
    let mut checksum = crc32fast::Hasher::new();
    contents.split(|&byte| byte == b'\r').for_each(|part| checksum.update(part));
    format!("{:08x} {}", checksum.finalize(), path.display().to_string().replace('\\', "/"))
}

/// Makes `files` the ones that we have in `folder`.
pub fn update(folder: &Path, mut files: Files) -> Result<()> {
    let inventory = fs::read_to_string(folder.join(INVENTORY)).unwrap_or_default();
    let old = BTreeSet::from_iter(inventory.lines().map(str::to_owned));
    let is_ours = |path: &Path| fs::read(folder.join(path)).is_ok_and(|found| old.contains(&line(path, &found)));
    for (path, _) in &files {
        ensure!(
            folder.join(path).symlink_metadata().is_err() || is_ours(path),
            "{} exists, and tflite-aot did not write it or it has changed since. Move it, or choose another folder",
            folder.join(path).display()
        );
    }
    let new = BTreeSet::from_iter(files.iter().map(|(path, contents)| line(path, contents)));
    let old_paths = old.iter().filter_map(|line| Some(Path::new(line.split_once(' ')?.1)));
    let is_inside = |path: &&Path| path.components().all(|part| matches!(part, Component::Normal(_)));
    let is_dropped = |old_path: &&Path| files.iter().all(|(path, _)| path != old_path);
    let stale = Vec::from_iter(old_paths.filter(is_inside).filter(is_dropped));

    // Both generations are listed while they are replaced, so that the next run can finish an interrupted one.
    let text = |lines: &BTreeSet<String>| String::from_iter(lines.iter().map(|line| format!("{line}\n"))).into_bytes();
    files.insert(0, (INVENTORY.into(), text(&(&old | &new))));
    write_files(folder, &files)?;
    for path in stale.into_iter().filter(|path| is_ours(path)) {
        fs::remove_file(folder.join(path))?;
    }
    Ok(write_files(folder, &[(INVENTORY.into(), text(&new))])?)
}
