//! Stand-ins that let the crate compile on Windows, where a build stops with
//! `ErrorKind::Unsupported` before it needs any of them. unix.rs documents the functions.

#![allow(missing_docs)]

use std::fs::{File, Metadata};
use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::UNIX_EPOCH;

use camino::Utf8Path;

use super::stamp::Stamp;

pub fn stamp(metadata: &Metadata) -> Stamp {
    let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
    let age = modified.duration_since(UNIX_EPOCH).unwrap_or_default();
    Stamp {
        size: metadata.len(),
        inode: 0,
        changed: age.as_nanos() as i128,
    }
}

pub fn is_executable(path: &Utf8Path) -> bool {
    path.is_file()
}

pub fn symlink(_target: &Utf8Path, _link: &Utf8Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    (0..=haystack.len()).find(|&at| haystack[at..].starts_with(needle))
}

pub fn lock_shared(_file: &File) {}

pub fn try_lock_exclusive(_file: &File) -> bool {
    true
}

pub fn signal_of(_status: ExitStatus) -> Option<i32> {
    None
}

pub fn on_successful_exit(_action: fn()) -> bool {
    false
}

pub fn parent_process() -> u32 {
    0
}

pub fn end_with_this_process(_command: &mut Command) {}

pub fn limit_cpu_time(_command: &mut Command, _seconds: u64) {}

pub fn lend_file(_command: &mut Command, _file: File, _number: i32) {}

pub fn lead_own_group(_command: &mut Command) {}

pub fn kill_group(child: &mut Child) {
    let _ = child.kill();
}
