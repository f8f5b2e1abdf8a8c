//! Why a file gets no precompiled header, or a smaller one than its includes would allow.

use std::fmt;

/// Its text goes to `cargo hip explain`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    TurnedOff,
    LoneFile,
    ForcedInclude,
    DidNotLink,
    /// The file's includes give other code than those of the files that share the header.
    TooFewFiles,
    TooSlow,
    NotGuarded,
    /// A header reacts to one that is still open when the file includes it.
    SeesIncluder,
    /// The first line of the compiler's error.
    DidNotCompile(String),
    UnreadableDump,
    Pragma(String),
    /// A built-in whose value would be that of the precompiled header's own source.
    Builtin(&'static str),
    /// The file that has it.
    Lambda(String),
    DeviceVariable(String),
    /// The `__host__ __device__` function that makes the call.
    WrongSideCall(String),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, name, end): (&str, &str, &str) = match self {
            Self::TurnedOff => ("they are turned off, or a launcher is in use", "", ""),
            Self::LoneFile => ("one file does not repay a precompiled header", "", ""),
            Self::ForcedInclude => ("a flag puts a header or module before the file", "", ""),
            Self::DidNotLink => ("the device code did not link with one", "", ""),
            Self::TooFewFiles => ("too few files reach it in the same state", "", ""),
            Self::TooSlow => ("it would cost more time than it saves", "", ""),
            Self::NotGuarded => ("including it again would have an effect", "", ""),
            Self::SeesIncluder => ("it refers to a header that includes it", "", ""),
            Self::DidNotCompile(error) => ("clang failed with it: ", error, ""),
            Self::UnreadableDump => (
                "clang's dump of it took too long, or was not understood",
                "",
                "",
            ),
            Self::Pragma(pragma) => ("clang may not carry over its `#pragma ", pragma, "`"),
            Self::Builtin(name) => ("its `", name, "` would have another value"),
            Self::Lambda(file) => ("clang would reuse the name of a lambda in ", file, ""),
            Self::DeviceVariable(name) => ("clang would forget that host code uses `", name, "`"),
            Self::WrongSideCall(name) => {
                ("clang would forget that `", name, "` calls the other side")
            }
        };
        write!(f, "{start}{name}{end}")
    }
}

impl Obstacle {
    /// `printed` is the output of a clang that failed.
    pub fn from_errors(printed: &str) -> Self {
        let error = printed.lines().find(|line| line.contains("error: "));
        Self::DidNotCompile(error.unwrap_or("it crashed").to_owned())
    }
}
