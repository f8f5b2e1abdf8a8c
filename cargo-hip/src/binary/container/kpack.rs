//! kpack: AMD's step after linking that moves a library's GPU code into archives beside it.

use std::fmt;

use hip_toolchain::Result;
use hip_toolchain::format::fields::Fields;
use serde::{Deserialize, Serialize};

use crate::binary::code::metadata::{Text, from_message_pack};

/// The section that kpack leaves in a file in place of its GPU code.
pub const SECTION: &[u8] = b".rocm_kpack_ref";

/// The magic string of a `.kpack` file.
pub const ARCHIVE_MAGIC: &[u8] = b"KPAK";

/// Where kpack has put some code.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Kpack {
    /// This file's code was moved into archives.
    Reference(Reference),
    /// This file is such an archive.
    Archive(Archive),
}

/// The reference that kpack leaves in a program or library.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reference {
    /// The name under which the archives hold its code.
    #[serde(rename(deserialize = "kernel_name"))]
    pub key: Text,
    /// The archives, relative to the file's folder.
    #[serde(rename(deserialize = "kpack_search_paths"))]
    pub search_paths: Vec<Text>,
}

/// A `.kpack` file's table of contents.
#[derive(Debug, Serialize, Deserialize)]
pub struct Archive {
    /// The archs that it has code for.
    #[serde(rename(deserialize = "gfx_arches"), default)]
    pub archs: Vec<Text>,
}

/// Reads the contents of [`SECTION`].
pub fn read_reference(section: &[u8]) -> Result<Kpack> {
    from_message_pack(section, "the kpack reference").map(Kpack::Reference)
}

/// Reads a `.kpack` file's table of contents.
pub fn read_archive(bytes: &[u8]) -> Result<Kpack> {
    const NAME: &str = "the kpack archive's table of contents";
    let offset = Fields::at(bytes, 8, "the kpack archive's header")?.u64()?;
    let start = Fields::at(bytes, offset, NAME)?.position();
    from_message_pack(&bytes[start..], NAME).map(Kpack::Archive)
}

impl fmt::Display for Kpack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |items: &[Text]| items.iter().map(|i| &*i.0).collect::<Vec<_>>().join(", ");
        match self {
            Self::Reference(Reference { key, search_paths }) => write!(
                f,
                "kpack has moved the GPU code out of this file: it is under the key `{key}` in {}, \
                 relative to this file's folder, unless ROCM_KPACK_PATH names other archives",
                list(search_paths)
            ),
            Self::Archive(Archive { archs }) => write!(
                f,
                "this kpack archive holds other files' GPU code for {}, which is not unpacked",
                list(archs)
            ),
        }
    }
}
