//! Prints directives and errors for Cargo. No other module prints.

use std::fmt::{Display, Write as _};
use std::io::Write as _;

use hip_toolchain::Error;

/// Lines for Cargo, collected so that a build is printed in one piece.
#[derive(Debug, Default)]
pub struct Directives(String);

impl Directives {
    /// Cargo passes a key that it does not know to dependents. It refuses the newer `cargo::` form
    /// from a package whose `rust-version` is below 1.77.
    pub fn add(&mut self, key: &str, value: impl Display) {
        let _ = writeln!(self.0, "cargo:{key}={value}");
    }

    pub fn warn(&mut self, text: &str) {
        text.lines().for_each(|line| self.add("warning", line));
    }

    /// Lets the crate read its archs and platform with `env!`.
    pub fn describe_build(&mut self, archs: &str, platform: &str) {
        self.add("rustc-env", format!("HIP_BUILD_ARCHS={archs}"));
        self.add("rustc-env", format!("HIP_BUILD_PLATFORM={platform}"));
    }

    pub fn print(&self) {
        // A write fails only if Cargo has exited, and then nobody could be told.
        let _ = std::io::stdout().lock().write_all(self.0.as_bytes());
    }
}

/// Ends the build script with an error and no backtrace.
pub fn fail(error: &Error) -> ! {
    let _ = writeln!(std::io::stderr(), "error: {error}");
    std::process::exit(1)
}
