//! The system calls on Linux and macOS.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;

use camino::Utf8Path;

use super::stamp::Stamp;

/// Returns a file's stamp.
pub fn stamp(metadata: &Metadata) -> Stamp {
    Stamp {
        size: metadata.len(),
        inode: metadata.ino(),
        changed: i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec()),
    }
}

/// Returns whether `path` is a file that someone may execute.
pub fn is_executable(path: &Utf8Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

/// Creates the symbolic link `link`, which points to `target`.
pub fn symlink(target: &Utf8Path, link: &Utf8Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Returns where `needle` first occurs. It calls libc because build scripts are compiled
/// unoptimised, which makes a search in Rust slow.
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    // SAFETY: both pointers come with the lengths of their live slices.
    let found = unsafe {
        libc::memmem(
            haystack.as_ptr().cast(),
            haystack.len(),
            needle.as_ptr().cast(),
            needle.len(),
        )
    };
    (!found.is_null()).then(|| found as usize - haystack.as_ptr() as usize)
}

/// Has the system kill the child, or any child of its own, that uses so much CPU time.
pub fn limit_cpu_time(command: &mut Command, seconds: u64) {
    let limit = libc::rlimit {
        rlim_cur: seconds as libc::rlim_t,
        rlim_max: seconds as libc::rlim_t,
    };
    // SAFETY: the closure makes one system call, which is safe after `fork`. If that fails, the limit
    // in force is lower already.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_CPU, &limit);
            Ok(())
        })
    };
}

/// Has the child inherit `file` as the descriptor `number`.
pub fn lend_file(command: &mut Command, file: File, number: i32) {
    // SAFETY: the closure owns the file, and makes only system calls that are safe after `fork`.
    unsafe {
        command.pre_exec(move || {
            // `dup2` leaves the close-on-exec flag set if the file has that number already.
            match libc::dup2(file.as_raw_fd(), number) < 0
                || libc::fcntl(number, libc::F_SETFD, 0) < 0
            {
                true => Err(io::Error::last_os_error()),
                false => Ok(()),
            }
        })
    };
}

/// Waits for a shared lock, where the file system has locks. Closing the file releases it.
pub fn lock_shared(file: &File) {
    // SAFETY: the descriptor is open for as long as `file` is borrowed.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_SH) };
}

/// Takes an exclusive lock, and returns false if another process holds any lock on the file.
pub fn try_lock_exclusive(file: &File) -> bool {
    // SAFETY: the descriptor is open for as long as `file` is borrowed.
    let result = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) };
    result == 0 || io::Error::last_os_error().kind() != io::ErrorKind::WouldBlock
}

/// Returns the signal that killed a process, if one did.
pub fn signal_of(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Has `action` run when this process exits with status 0. Returns false if the C library cannot
/// arrange that.
pub fn on_successful_exit(action: fn()) -> bool {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use libc::{c_int, c_void};
        unsafe extern "C" {
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
        }
        extern "C" fn handler(status: c_int, action: *mut c_void) {
            if status == 0 {
                // SAFETY: the pointer was made from a `fn()` below.
                unsafe { std::mem::transmute::<*mut c_void, fn()>(action)() }
            }
        }
        // SAFETY: both pointers are to functions, which live as long as the process.
        unsafe { on_exit(handler, action as *mut c_void) == 0 }
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    {
        let _ = action;
        false
    }
}

/// Returns the ID of this process's parent.
pub fn parent_process() -> u32 {
    std::os::unix::process::parent_id()
}

/// Makes sure that the command and all that it starts die when this process does, SIGKILL or not.
pub fn end_with_this_process(command: &mut Command) {
    static WATCHDOG: OnceLock<Option<i32>> = OnceLock::new();
    if let Some(group) = WATCHDOG.get_or_init(start_watchdog) {
        command.process_group(*group);
    }
}

/// Forks a watchdog that leads a new process group, and returns the group's ID. The watchdog kills
/// the group when this process's end of a socket closes, which happens however this process ends.
///
/// `PR_SET_PDEATHSIG` would reach only direct children, not the compiler behind a wrapper script.
fn start_watchdog() -> Option<i32> {
    const DESCRIPTORS_TO_CLOSE: i32 = 1024;
    let (ours, theirs) = UnixStream::pair().ok()?;
    // SAFETY: the child makes only async-signal-safe calls, and never returns.
    unsafe {
        match libc::fork() {
            -1 => None,
            0 => {
                if libc::setpgid(0, 0) != 0 {
                    libc::_exit(1);
                }
                libc::dup2(theirs.as_raw_fd(), 0);
                libc::close(ours.as_raw_fd());
                for descriptor in 1..DESCRIPTORS_TO_CLOSE {
                    libc::close(descriptor);
                }
                let mut byte = 0u8;
                while libc::read(0, (&raw mut byte).cast(), 1) < 0
                    && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
                {
                }
                libc::kill(0, libc::SIGKILL);
                libc::_exit(0)
            }
            watchdog => {
                // Our end of the socket is leaked, so that it stays open until this process ends.
                let _ = ours.into_raw_fd();
                // Parent and child both call `setpgid`, so that the group exists whichever runs
                // first.
                (libc::setpgid(watchdog, watchdog) == 0).then_some(watchdog)
            }
        }
    }
}

/// Makes the command start a process group of its own, for [`kill_group`].
pub fn lead_own_group(command: &mut Command) {
    command.process_group(0);
}

/// Kills a child that leads its own group, with all that it started.
pub fn kill_group(child: &mut Child) {
    if let Ok(group) = i32::try_from(child.id()) {
        // SAFETY: `kill` touches no memory, and the child has not been reaped, so its ID is ours.
        unsafe { libc::kill(-group, libc::SIGKILL) };
    }
}
