//! What an AMD code object's notes say about its kernels.

use std::fmt;

use hip_toolchain::Result;
use hip_toolchain::format::fields::damaged;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::binary::elf::Elf;
use crate::binary::limits::MAX_METADATA_DEPTH;
use crate::binary::names;

const NT_AMDGPU_METADATA: u32 = 32;

/// A string from a file, with no control characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Text(pub String);

impl TryFrom<String> for Text {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        names::printable(text.as_bytes()).map_err(|error| error.message().to_owned())?;
        Ok(Self(text))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The content of one `NT_AMDGPU_METADATA` note. A link with LTO partitions leaves several.
#[derive(Debug, Deserialize)]
pub struct Metadata {
    /// Such as `amdgcn-amd-amdhsa--gfx90a:xnack-`, from code object version 4.
    #[serde(rename = "amdhsa.target")]
    pub target: Option<Text>,
    /// Its kernels.
    #[serde(rename = "amdhsa.kernels", default)]
    pub kernels: Vec<Resources>,
}

/// A kernel's arguments and resource usage.
#[derive(Debug, Serialize, Deserialize)]
pub struct Resources {
    /// The kernel's symbol.
    #[serde(rename = ".name", skip_serializing)]
    pub name: Text,
    /// The arguments, including the hidden ones that the runtime adds.
    #[serde(rename(deserialize = ".args"), default)]
    pub arguments: Vec<Argument>,
    /// Scalar registers for each wavefront.
    #[serde(rename(deserialize = ".sgpr_count"))]
    pub sgprs: u64,
    /// Vector registers for each work-item.
    #[serde(rename(deserialize = ".vgpr_count"))]
    pub vgprs: u64,
    /// Accumulation registers for each work-item.
    #[serde(rename(deserialize = ".agpr_count"), default)]
    pub agprs: u64,
    /// Shared memory for each block, without what a launch adds.
    #[serde(rename(deserialize = ".group_segment_fixed_size"))]
    pub lds_bytes: u64,
    /// Stack for each work-item.
    #[serde(rename(deserialize = ".private_segment_fixed_size"))]
    pub scratch_bytes: u64,
    /// Whether recursion or indirect calls may need more stack than that.
    #[serde(rename(deserialize = ".uses_dynamic_stack"), default)]
    pub dynamic_stack: bool,
    /// The number of scalar registers spilled.
    #[serde(rename(deserialize = ".sgpr_spill_count"), default)]
    pub sgpr_spills: u64,
    /// The number of vector registers spilled.
    #[serde(rename(deserialize = ".vgpr_spill_count"), default)]
    pub vgpr_spills: u64,
    /// The lanes in a wavefront: 32 or 64.
    #[serde(rename(deserialize = ".wavefront_size"))]
    pub wavefront_size: u64,
    /// The largest block that it can be launched with.
    #[serde(rename(deserialize = ".max_flat_workgroup_size"), default)]
    pub max_block_size: u64,
}

/// One argument of a kernel.
#[derive(Debug, Serialize, Deserialize)]
pub struct Argument {
    /// Its name, where the compiler kept it.
    #[serde(rename(deserialize = ".name"))]
    pub name: Option<Text>,
    /// Such as `by_value` or `global_buffer`.
    #[serde(rename(deserialize = ".value_kind"))]
    pub kind: Text,
    /// The offset in the kernarg segment.
    #[serde(rename(deserialize = ".offset"))]
    pub offset: u64,
    /// Its size.
    #[serde(rename(deserialize = ".size"))]
    pub size: u64,
}

impl Argument {
    /// Returns whether the runtime passes this argument, rather than the caller.
    pub fn is_hidden(&self) -> bool {
        self.kind.0.starts_with("hidden_")
    }
}

/// Reads the metadata notes. Code objects before version 3 have none in this format.
pub fn read(elf: &Elf<'_>) -> Result<Vec<Metadata>> {
    let notes = elf.notes(b"AMDGPU", NT_AMDGPU_METADATA)?.into_iter();
    notes
        .map(|note| from_message_pack(note, "the kernel metadata"))
        .collect()
}

/// Decodes the MessagePack value at the start of `bytes`. `name` describes it in errors.
pub fn from_message_pack<T: DeserializeOwned>(bytes: &[u8], name: &str) -> Result<T> {
    const SHOWN_CHARACTERS: usize = 200;
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MAX_METADATA_DEPTH);
    T::deserialize(&mut deserializer).map_err(|cause| {
        let cause: String = cause.to_string().chars().take(SHOWN_CHARACTERS).collect();
        damaged(format!("{name} is not sound: {}", names::escaped(&cause)))
    })
}
