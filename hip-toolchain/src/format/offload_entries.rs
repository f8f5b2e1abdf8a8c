//! The table of kernels and variables that clang's new offload driver puts into a host object:
//! an array of LLVM's `__tgt_offload_entry`.
//!
//! hip-build checks such tables and compiles C code that registers them, and `cargo hip verify`
//! reads them. All three take the layout from here.

/// The sections that clang puts a table in: up to clang 20, and from clang 21.
pub const CLANG_SECTIONS: [&str; 2] = ["hip_offloading_entries", "llvm_offload_entries"];

/// The start of the section name that hip-build gives a table. The translation unit's ID follows.
pub const UNIT_SECTION_PREFIX: &str = "hip_entries_";

/// `OFK_HIP` of `llvm::object::OffloadKind`: 3 up to LLVM 20, and 4 from LLVM 21.
const OFK_HIP: [u64; 2] = [3, 4];
/// `OFK_OpenMP`, `OFK_Cuda` and `OFK_SYCL`.
const OFK_OTHERS: [u64; 3] = [1, 2, 8];

// `llvm::offloading::OffloadEntryKindFlag`. The low three bits are a kind, and the rest are flags.
const KIND_MASK: u64 = 0x7;
const OFFLOAD_GLOBAL_ENTRY: u64 = 0x0;
const OFFLOAD_GLOBAL_MANAGED_ENTRY: u64 = 0x1;
const OFFLOAD_GLOBAL_TEXTURE_ENTRY: u64 = 0x3;
const OFFLOAD_GLOBAL_EXTERN: u64 = 1 << 3;
const C_CONSTANTS: [(&str, u64); 10] = [
    ("KIND_MASK", KIND_MASK),
    ("OffloadGlobalEntry", OFFLOAD_GLOBAL_ENTRY),
    ("OffloadGlobalManagedEntry", OFFLOAD_GLOBAL_MANAGED_ENTRY),
    ("OffloadGlobalSurfaceEntry", 0x2),
    ("OffloadGlobalTextureEntry", OFFLOAD_GLOBAL_TEXTURE_ENTRY),
    ("OffloadGlobalExtern", OFFLOAD_GLOBAL_EXTERN),
    ("OffloadGlobalConstant", 1 << 4),
    ("OffloadGlobalNormalized", 1 << 5),
    ("OFK_HIP_LLVM_20", OFK_HIP[0]),
    ("OFK_HIP_LLVM_21", OFK_HIP[1]),
];

/// A field's C type, name and size in bytes. Neither layout has padding.
type Field = (&'static str, &'static str, usize);

const UNVERSIONED_FIELDS: &[Field] = &[
    ("void *", "Address", 8),
    ("char *", "SymbolName", 8),
    ("__UINT64_TYPE__", "Size", 8),
    ("__UINT32_TYPE__", "Flags", 4),
    ("__UINT32_TYPE__", "Data", 4),
];

const VERSION_1_FIELDS: &[Field] = &[
    ("__UINT64_TYPE__", "Reserved", 8),
    ("__UINT16_TYPE__", "Version", 2),
    ("__UINT16_TYPE__", "Kind", 2),
    ("__UINT32_TYPE__", "Flags", 4),
    ("void *", "Address", 8),
    ("char *", "SymbolName", 8),
    ("__UINT64_TYPE__", "Size", 8),
    ("__UINT64_TYPE__", "Data", 8),
    ("void *", "AuxAddr", 8),
];

/// Returns whether a section holds a table. A partial link may have added a hash to clang's name.
pub fn is_table_section(name: &[u8]) -> bool {
    let [old, new] = CLANG_SECTIONS;
    [old, new, UNIT_SECTION_PREFIX]
        .iter()
        .any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// The layout of a table's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// 32 bytes, up to clang 19.
    Unversioned,
    /// 56 bytes, from clang 20.
    Version1,
}

/// One HIP kernel or variable in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Where the pointer to its name is, from the start of the table. The pointer needs relocating.
    pub name_offset: usize,
    /// Whether it is a kernel.
    pub is_kernel: bool,
    /// Whether it is a `__managed__` variable.
    pub is_managed: bool,
    /// Whether another translation unit defines and registers it.
    pub is_extern: bool,
}

impl Layout {
    /// Every layout, oldest first.
    pub const ALL: [Self; 2] = [Self::Unversioned, Self::Version1];

    /// Returns the layout of a table, or `None` if it is not a known one.
    ///
    /// The section's name does not tell, since clang 20 has the new layout under the old name. A
    /// versioned entry starts with a zero word and its version. An unversioned one starts with two
    /// pointers, which are both zero before relocation and both non-zero after it.
    pub fn of(table: &[u8]) -> Option<Self> {
        let version = |entry| match Self::Version1.read(entry, "Reserved") {
            0 => Self::Version1.read(entry, "Version"),
            _ => 0,
        };
        let layout = match version(table) {
            0 => Self::Unversioned,
            _ => Self::Version1,
        };
        let is_known = |entry| {
            let is_whole = <[u8]>::len(entry) == layout.entry_size();
            is_whole && (layout == Self::Unversioned || version(entry) == 1)
        };
        table
            .chunks(layout.entry_size())
            .all(is_known)
            .then_some(layout)
    }

    /// The value of the `Version` field, or 0 where there is none.
    pub fn version(self) -> u8 {
        self as u8
    }

    /// Returns HIP's entries. From clang 21, OpenMP's and CUDA's can be in the same table.
    pub fn entries(self, table: &[u8]) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (index, entry) in table.chunks_exact(self.entry_size()).enumerate() {
            if self == Self::Version1 && !OFK_HIP.contains(&self.read(entry, "Kind")) {
                continue;
            }
            let flags = self.read(entry, "Flags");
            let kind = flags & KIND_MASK;
            entries.push(Entry {
                name_offset: index * self.entry_size() + self.range_of("SymbolName").start,
                is_kernel: kind == OFFLOAD_GLOBAL_ENTRY && self.read(entry, "Size") == 0,
                is_managed: kind == OFFLOAD_GLOBAL_MANAGED_ENTRY,
                is_extern: flags & OFFLOAD_GLOBAL_EXTERN != 0,
            });
        }
        entries
    }

    /// Returns whether an entry is of an unknown language, or is HIP's and of an unknown kind.
    pub fn has_unknown_entry(self, table: &[u8]) -> bool {
        table.chunks(self.entry_size()).any(|entry| {
            let language = self.read(entry, "Kind");
            match self == Self::Unversioned || OFK_HIP.contains(&language) {
                true => self.read(entry, "Flags") & KIND_MASK > OFFLOAD_GLOBAL_TEXTURE_ENTRY,
                false => !OFK_OTHERS.contains(&language),
            }
        })
    }

    /// Returns C declarations of `struct entry`, of its constants, and of `ENTRY_VERSION`.
    pub fn c_declarations(self) -> String {
        let mut text = format!(
            "#define ENTRY_VERSION {}\nstruct entry {{\n",
            self.version()
        );
        for (c_type, name, _) in self.fields() {
            text += &format!("  {c_type} {name};\n");
        }
        text += "};\nenum {\n";
        for (name, value) in C_CONSTANTS {
            text += &format!("  {name} = {value},\n");
        }
        let size = self.entry_size();
        text + &format!("}};\n_Static_assert(sizeof(struct entry) == {size}, \"padding\");\n")
    }

    fn fields(self) -> &'static [Field] {
        match self {
            Self::Unversioned => UNVERSIONED_FIELDS,
            Self::Version1 => VERSION_1_FIELDS,
        }
    }

    fn entry_size(self) -> usize {
        self.fields().iter().map(|&(_, _, size)| size).sum()
    }

    /// Returns where a field is in an entry. The range is empty if this layout lacks the field.
    fn range_of(self, field: &str) -> std::ops::Range<usize> {
        let mut offset = 0;
        for &(_, name, size) in self.fields() {
            if name == field {
                return offset..offset + size;
            }
            offset += size;
        }
        0..0
    }

    /// Reads a little-endian field, which counts as zero if the entry is too short for it.
    fn read(self, entry: &[u8], field: &str) -> u64 {
        let bytes = entry.get(self.range_of(field)).unwrap_or_default();
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        u64::from_le_bytes(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    fn summary(table: &[u8]) -> Vec<(usize, bool, bool)> {
        let entries = Layout::of(table).unwrap().entries(table);
        entries
            .iter()
            .map(|e| (e.name_offset, e.is_kernel, e.is_managed))
            .collect()
    }

    #[test]
    fn an_unversioned_table_is_read_before_and_after_relocation() {
        // The second name's address ends in 0x0001, like a version.
        for (address, name) in [(0, 0), (0x40_2000, 0x41_0001)] {
            let kernel = [address, name, 0, 0];
            let variable = [address, name, 4, 0];
            let managed = [address, name, 4, 1];
            let bytes = table(&[kernel, variable, managed].concat());
            assert_eq!(Layout::of(&bytes), Some(Layout::Unversioned));
            assert_eq!(
                summary(&bytes),
                [(8, true, false), (40, false, false), (72, false, true)]
            );
        }
    }

    #[test]
    fn a_versioned_table_is_read_without_other_languages_entries() {
        let entry =
            |kind: u64, flags: u64, size| [0, 1 | kind << 16 | flags << 32, 0, 0, size, 0, 0];
        // Four of them are as long as seven unversioned ones.
        let bytes = table(
            &[
                entry(3, 0, 0),
                entry(1, 0, 0),
                entry(4, 1, 8),
                entry(4, 0, 0),
            ]
            .concat(),
        );
        assert_eq!(Layout::of(&bytes), Some(Layout::Version1));
        assert_eq!(
            summary(&bytes),
            [(24, true, false), (136, false, true), (192, true, false)]
        );
    }

    #[test]
    fn an_entry_of_a_new_language_or_kind_is_unknown() {
        let is_unknown = |language: u64, flags: u64| {
            let entry = table(&[0, 1 | language << 16 | flags << 32, 0, 0, 0, 0, 0]);
            Layout::Version1.has_unknown_entry(&entry)
        };
        assert!(!is_unknown(4, 3 | 1 << 5) && !is_unknown(1, 7));
        assert!(is_unknown(4, 4) && is_unknown(16, 0));
    }

    #[test]
    fn a_later_version_or_a_partial_entry_is_no_known_layout() {
        assert_eq!(Layout::of(&table(&[0, 2, 0, 0, 0, 0, 0])), None);
        assert_eq!(Layout::of(&table(&[0, 1, 0, 0])), None);
        assert_eq!(Layout::of(&table(&[0, 0, 0])), None);
    }
}
