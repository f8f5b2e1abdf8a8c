//! Where an arch list was written.

use std::fmt;

use camino::Utf8PathBuf;

use crate::json_enum;

/// The source of an arch list. It displays as a phrase that can follow "from".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The environment variable of this name.
    Variable(String),
    /// `Build::archs`.
    Builder,
    /// `only_archs`, of the builder or of a file.
    OnlyArchs,
    /// A key of a TOML file.
    Key {
        /// The key's dotted path, such as `package.metadata.hip.archs`.
        name: String,
        /// The file.
        file: Utf8PathBuf,
        /// The value's line and column, or `None` for an edit that is not saved yet.
        position: Option<(usize, usize)>,
    },
    /// The option `--arch`.
    ArchOption,
    /// Another argument of `cargo hip`.
    CommandLine,
    /// Nothing was set.
    Default,
}

impl Origin {
    /// Returns the coarser kind that a report stores. Arguments of `cargo hip` reach a build as an
    /// environment variable.
    pub fn source(&self) -> ArchSource {
        match self {
            Self::Variable(_) | Self::ArchOption | Self::CommandLine => ArchSource::Variable,
            Self::Builder | Self::OnlyArchs => ArchSource::BuildScript,
            Self::Key { .. } => ArchSource::Manifest,
            Self::Default => ArchSource::Default,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "`{name}`"),
            Self::Builder => f.write_str("`Build::archs` in the build script"),
            Self::OnlyArchs => f.write_str("`only_archs` in the build script"),
            Self::Key {
                name,
                file,
                position,
            } => match position {
                Some((line, column)) => write!(f, "`{name}` at {file}:{line}:{column}"),
                None => write!(f, "`{name}` in {file}"),
            },
            Self::ArchOption => f.write_str("`--arch`"),
            Self::CommandLine => f.write_str("the command line"),
            Self::Default => f.write_str("the default, `native`"),
        }
    }
}

/// The kinds of place in which an arch list can be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ArchSource {
    /// An environment variable.
    Variable,
    /// `Build::archs`.
    BuildScript,
    /// The package's or the workspace's table.
    Manifest,
    /// Nothing was set, so the list is `native`.
    #[default]
    Default,
}

json_enum!(ArchSource {
    Variable = "variable",
    BuildScript = "build-script",
    Manifest = "manifest",
    Default = "default",
});
