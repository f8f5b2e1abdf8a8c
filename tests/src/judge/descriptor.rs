//! What a code object tells the runtime and the GPU about each of its kernels.

use object::{Object, ObjectSection, ObjectSymbol};
use serde_json::{Map, Value};

use super::CodeObject;

const NT_AMDGPU_METADATA: u32 = 32;
/// The low bits of `COMPUTE_PGM_RSRC1` count registers. The others set modes, such as for denormals.
const REGISTER_COUNT_BITS: u32 = 10;

/// A kernel's metadata and its 64-byte descriptor, without names and addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// What the source and the flags fix: the layout of the parameters, the limit on a block, the
    /// size of a wave and the floating-point modes.
    pub interface: Map<String, Value>,
    /// What the kernel reserves for itself and the functions that it may call.
    pub reserved: Reserved,
    /// All else, which follows from the code: hidden arguments, preloaded registers and spills.
    pub setup: Map<String, Value>,
}

/// The resources that a kernel reserves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reserved {
    /// Bytes of static LDS for each block.
    pub lds: u64,
    /// Bytes of scratch memory for each thread.
    pub scratch: u64,
    /// Scalar registers.
    pub sgprs: u64,
    /// Vector registers, with the accumulators of the archs that have them.
    pub vgprs: u64,
}

impl CodeObject {
    /// The descriptor of the kernel with this mangled name, if there is one.
    pub fn descriptor(&self, kernel: &str) -> Option<Descriptor> {
        let documents = self.metadata();
        let lists = documents
            .iter()
            .flat_map(|it| it["amdhsa.kernels"].as_array());
        let metadata = lists.flatten().find(|it| it[".name"] == kernel)?;
        let words = self.descriptor_words(metadata[".symbol"].as_str().unwrap());
        Some(Descriptor::new(
            metadata.as_object().unwrap().clone(),
            &words,
        ))
    }

    /// A link in several partitions leaves a note for each.
    fn metadata(&self) -> Vec<Value> {
        let elf = self.elf();
        let mut notes = elf.section_by_name(".note").unwrap().data().unwrap();
        let mut documents = Vec::new();
        while let [name_size, size, kind] = words(&notes[..notes.len().min(12)])[..] {
            let content = &notes[12 + name_size.next_multiple_of(4) as usize..];
            if kind == NT_AMDGPU_METADATA {
                documents.push(rmp_serde::from_slice(&content[..size as usize]).unwrap());
            }
            notes = &content[size.next_multiple_of(4) as usize..];
        }
        documents
    }

    fn descriptor_words(&self, name: &str) -> Vec<u32> {
        let elf = self.elf();
        let symbol = elf.symbol_by_name(name).unwrap();
        let section = elf.section_by_index(symbol.section_index().unwrap());
        let bytes = section.unwrap().data_range(symbol.address(), 64);
        words(bytes.unwrap().unwrap())
    }
}

impl Descriptor {
    fn new(mut metadata: Map<String, Value>, words: &[u32]) -> Self {
        // Words 4 and 5 say where the code lies.
        let &[
            lds,
            scratch,
            kernarg_size,
            ..,
            rsrc3,
            rsrc1,
            rsrc2,
            properties,
            _,
        ] = words
        else {
            panic!("a descriptor has 16 words");
        };
        let mut take = |key: &str| metadata.remove(key).unwrap_or_default();
        take(".name");
        take(".symbol");
        let reserved = Reserved {
            lds: take(".group_segment_fixed_size").as_u64().unwrap(),
            scratch: take(".private_segment_fixed_size").as_u64().unwrap(),
            sgprs: take(".sgpr_count").as_u64().unwrap(),
            vgprs: take(".vgpr_count").as_u64().unwrap(),
        };
        let arguments = take(".args").as_array().cloned().unwrap_or_default();
        let (hidden, parameters): (Vec<_>, Vec<_>) = arguments.into_iter().partition(|argument| {
            argument[".value_kind"]
                .as_str()
                .unwrap()
                .starts_with("hidden")
        });
        let layout = parameters.iter().map(|parameter| {
            let [kind, offset, size] =
                [".value_kind", ".offset", ".size"].map(|key| &parameter[key]);
            format!("{} of {size} bytes at {offset}", kind.as_str().unwrap())
        });

        let mut interface = Map::new();
        interface.insert("parameters".into(), layout.collect());
        interface.insert("modes".into(), (rsrc1 >> REGISTER_COUNT_BITS).into());
        for key in [".max_flat_workgroup_size", ".wavefront_size"] {
            interface.insert(key.into(), take(key));
        }
        let hidden = hidden.iter().map(|argument| {
            let kind = argument[".value_kind"].as_str().unwrap();
            format!("{kind} at {}", argument[".offset"])
        });
        metadata.insert("hidden arguments".into(), hidden.collect());
        let words = [lds, scratch, kernarg_size, rsrc1, rsrc2, rsrc3, properties];
        metadata.insert("descriptor".into(), format!("{words:x?}").into());
        Self {
            interface,
            reserved,
            setup: metadata,
        }
    }
}

fn words(bytes: &[u8]) -> Vec<u32> {
    let chunks = bytes.chunks_exact(4);
    chunks
        .map(|word| u32::from_le_bytes(word.try_into().unwrap()))
        .collect()
}
