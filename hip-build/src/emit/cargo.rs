//! Prints directives and errors for Cargo. No other module prints.

use std::fmt::{Display, Write as _};
use std::io::Write as _;

use hip_toolchain::Error;

/// Lines for Cargo, collected so that a build is printed in one piece.
#[derive(Debug)]
pub struct Directives {
    lines: String,
    pub shows_warnings: bool,
}

impl Directives {
    pub const fn new() -> Self {
        Self {
            lines: String::new(),
            shows_warnings: true,
        }
    }

    /// Cargo passes a key that it does not know to dependents. It refuses the newer `cargo::` form
    /// from a package whose `rust-version` is below 1.77.
    pub fn add(&mut self, key: &str, value: impl Display) {
        let _ = writeln!(self.lines, "cargo:{key}={value}");
    }

    pub fn warn(&mut self, text: &str) {
        if self.shows_warnings {
            text.lines().for_each(|line| self.add("warning", line));
        }
    }

    /// Prints the lines, and forgets them.
    pub fn print(&mut self) {
        // A write fails only if Cargo has exited, and then nobody could be told.
        let _ = std::io::stdout().lock().write_all(self.lines.as_bytes());
        self.lines.clear();
    }
}

/// Ends the build script with an error and no backtrace.
pub fn fail(error: &Error) -> ! {
    let _ = writeln!(std::io::stderr(), "error: {error}");
    std::process::exit(1)
}
