//! The error type of both tools: what failed, why, and what to do about it.

use std::path::Path;
use std::{fmt, io};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a build failed.
///
/// Its `Display` form is a message for people, with the remedy on lines that start with `help:`.
/// Programs should look at [`Error::kind`].
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    remedies: Vec<String>,
}

/// The part of a build that an [`Error`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A builder argument, an environment variable or a manifest entry is wrong.
    Config,
    /// The arch list is missing or wrong.
    Arch,
    /// The toolchain is missing, incomplete or mismatched.
    Toolchain,
    /// The build host, the target or the GPU platform cannot do what was asked.
    ///
    /// A build on Windows or macOS fails with this kind.
    Unsupported,
    /// A source file did not compile.
    Compile,
    /// The device code did not link.
    Link,
    /// A binary file is damaged, or of an unknown format.
    Format,
    /// A prebuilt pack was required and cannot serve this build.
    Prebuilt,
    /// A file could not be read or written, or a program could not be started.
    Io,
}

impl Error {
    /// The part of the build that failed.
    ///
    /// ```no_run
    /// # use hip_toolchain as hip_build;
    /// use hip_build::ErrorKind;
    /// # fn check(error: hip_build::Error) {
    /// if error.kind() == ErrorKind::Toolchain {
    ///     println!("cargo::warning=no HIP toolchain: building without GPU support");
    /// }
    /// # }
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            remedies: Vec::new(),
        }
    }

    pub(crate) fn arch(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Arch, message)
    }

    pub(crate) fn toolchain(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Toolchain, message)
    }

    /// Adds a line of advice, which is printed after `help:`.
    #[doc(hidden)]
    #[must_use]
    pub fn help(mut self, remedy: impl Into<String>) -> Self {
        self.remedies.push(remedy.into());
        self
    }

    /// Prefixes the message with the file, variable or step that the error is about.
    #[doc(hidden)]
    #[must_use]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// Replaces the message, and keeps the kind and the advice.
    #[doc(hidden)]
    pub fn reword(mut self, change: impl FnOnce(&str) -> String) -> Self {
        self.message = change(&self.message);
        self
    }

    #[doc(hidden)]
    pub fn message(&self) -> &str {
        &self.message
    }

    #[doc(hidden)]
    pub fn remedies(&self) -> &[String] {
        &self.remedies
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message.trim_end())?;
        self.remedies
            .iter()
            .try_for_each(|remedy| write!(f, "\nhelp: {remedy}"))
    }
}

// `unwrap` and `main() -> Result` print the `Debug` form, so it has to be readable too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Adds to an I/O error the path that `std` leaves out.
pub trait IoContext<T> {
    /// Turns an error into the message "cannot `verb` `path`: cause".
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        match self {
            Ok(value) => Ok(value),
            Err(cause) => Err(io_error(verb, path.as_ref(), &cause)),
        }
    }
}

fn io_error(verb: &str, path: &Path, cause: &io::Error) -> Error {
    let path = path.display();
    let error = Error::new(ErrorKind::Io, format!("cannot {verb} `{path}`: {cause}"));
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            error.help("free some disk space and try again")
        }
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            error.help("check the permissions of that path")
        }
        _ => error,
    }
}
