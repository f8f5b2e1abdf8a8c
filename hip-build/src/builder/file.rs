//! The settings of one source file.

use std::ffi::OsStr;

use super::arguments::{extend, text};
use crate::config::options::FileOptions;

/// What [`Build::file_with`](crate::Build::file_with) adds, for one file, to the build's settings.
///
/// Each method is like that of [`Build`](crate::Build). A file's flags come after the build's.
#[derive(Clone, Debug)]
pub struct SourceFile {
    pub(super) options: FileOptions,
}

impl SourceFile {
    pub(super) fn new() -> Self {
        let options = FileOptions::default();
        Self { options }
    }

    /// Defines a macro, in place of any value that the build gives it.
    pub fn define<'a, V: Into<Option<&'a str>>>(&mut self, name: &str, value: V) -> &mut Self {
        self.options.define(name, value.into());
        self
    }

    /// Adds one compiler argument, for host and device code.
    pub fn flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.flags.push(text(flag));
        self
    }

    /// As [`flag`](Self::flag), unless the compiler refuses the argument or warns of it.
    pub fn flag_if_supported(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.flag_if_supported(text(flag));
        self
    }

    /// Adds one compiler argument for host code only.
    pub fn host_flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.host_flags.push(text(flag));
        self
    }

    /// Adds one compiler argument for device code only.
    pub fn device_flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.device_flags.push(text(flag));
        self
    }

    /// Sets whether this file's device code trades floating-point accuracy for speed.
    pub fn fast_math(&mut self, enabled: bool) -> &mut Self {
        self.options.fast_math = Some(enabled);
        self
    }

    /// Builds an instance of a template kernel in this file, and gives its binding a name.
    pub fn instantiate(&mut self, name: &str, kernel: &str) -> &mut Self {
        (self.options.instances).push((name.to_owned(), kernel.to_owned()));
        self
    }

    /// Builds this file for only these of the build's archs.
    pub fn only_archs<A>(&mut self, archs: A) -> &mut Self
    where
        A: IntoIterator,
        A::Item: AsRef<str>,
    {
        extend(&mut self.options.only_archs, archs);
        self
    }
}
