//! The error of every call that can fail.

use std::fmt;

/// Why a call failed. It displays as a sentence, with the runtime's own text where there is one.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    code: Option<i32>,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Neither HIP's runtime nor NVIDIA's driver could be loaded.
    NoRuntime,
    /// The runtime sees no GPU.
    NoDevice,
    /// The kernel or variable has no code for this GPU.
    NotBuiltForGpu,
    /// A size, a length or an index is out of range.
    InvalidArgument,
    /// Device memory holds bytes that are no value of its type, such as a `bool` of 2.
    InvalidValue,
    /// Any other error of the runtime, including that of a kernel which ran earlier.
    Runtime,
}

impl Error {
    /// Returns the kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns the runtime's number for the error, if it is one of the runtime's.
    pub fn code(&self) -> Option<i32> {
        self.code
    }

    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self {
            kind,
            code: None,
            message,
        }
    }

    /// HIP, CUDA's runtime and its driver agree on the numbers that are tested here.
    pub(crate) fn of_runtime(action: &str, code: i32, text: &str) -> Self {
        const NO_DEVICE: i32 = 100;
        Self {
            kind: match code {
                NO_DEVICE => ErrorKind::NoDevice,
                _ => ErrorKind::Runtime,
            },
            code: Some(code),
            message: format!("cannot {action}: {text} (error {code})"),
        }
    }

    /// Whether the runtime has found no code that it can run.
    pub(crate) fn is_about_missing_code(&self) -> bool {
        const INVALID_DEVICE_FUNCTION: i32 = 98;
        const INVALID_IMAGE: i32 = 200;
        const NO_BINARY_FOR_GPU: i32 = 209;
        const NOT_FOUND: i32 = 500;
        matches!(
            self.code,
            Some(INVALID_DEVICE_FUNCTION | INVALID_IMAGE | NO_BINARY_FOR_GPU | NOT_FOUND)
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// This is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {}
