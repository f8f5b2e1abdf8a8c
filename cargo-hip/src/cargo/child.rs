//! Runs Cargo as a child, so that signals and the exit status behave as if the shell had started
//! it.

use std::io;
use std::process::{Command, ExitCode, ExitStatus};

/// Replaces this process with the command. Where the system has no `exec`, runs it and waits.
pub fn exec(command: &mut Command) -> io::Result<ExitStatus> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(not(unix))]
    command.status()
}

/// Runs the command and waits. Meanwhile, signals are forwarded to it and do not end this process.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    #[cfg(unix)]
    let _relay = signals::Relay::to(child.id());
    child.wait()
}

/// Returns a child's exit code. If a signal killed the child, raises the same signal here.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        signals::raise(signal);
    }
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    code.map_or(ExitCode::FAILURE, ExitCode::from)
}

#[cfg(unix)]
mod signals {
    use std::sync::atomic::{AtomicI32, Ordering};

    use libc::{c_int, c_void, siginfo_t};

    const RELAYED: [c_int; 4] = [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP];

    static CHILD: AtomicI32 = AtomicI32::new(0);

    /// Forwards signals to a child until dropped, and then restores their previous handlers.
    pub struct Relay([libc::sigaction; RELAYED.len()]);

    impl Relay {
        pub fn to(child: u32) -> Self {
            CHILD.store(child.try_into().unwrap_or(0), Ordering::SeqCst);
            // SAFETY: all zeros is a valid `sigaction`, and the handler is async-signal-safe.
            Self(RELAYED.map(|signal| unsafe {
                let [mut action, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
                action.sa_sigaction = relay as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, &mut old);
                old
            }))
        }
    }

    impl Drop for Relay {
        fn drop(&mut self) {
            for (signal, old) in RELAYED.into_iter().zip(&self.0) {
                // SAFETY: `old` is what the system gave us for this signal.
                unsafe { libc::sigaction(signal, old, std::ptr::null_mut()) };
            }
        }
    }

    extern "C" fn relay(signal: c_int, info: *mut siginfo_t, _context: *mut c_void) {
        let child = CHILD.load(Ordering::SeqCst);
        // SAFETY: with `SA_SIGINFO` the system passes a valid record, and `kill` touches no memory.
        unsafe {
            // A signal from the terminal has no sender, and has reached the child already.
            if child > 0 && (*info).si_pid() != 0 {
                libc::kill(child, signal);
            }
        }
    }

    pub fn raise(signal: c_int) {
        // SAFETY: neither call touches memory.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
