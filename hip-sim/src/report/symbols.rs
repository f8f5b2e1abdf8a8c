//! Names for addresses in device code.
//!
//! The runtime's loader says which code object holds an address, and comgr, which comes with every
//! runtime, reads its symbols and debug information. The process is about to end, so nothing that
//! they allocate is freed.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::ptr::null_mut;

use crate::device::memory;
use crate::sys;

const HSA_EXTENSION_AMD_LOADER: u16 = 0x201;
const HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY: u32 = 2;
const AMD_COMGR_DATA_KIND_EXECUTABLE: c_int = 8;

/// `hsa_ven_amd_loader_segment_descriptor_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Segment {
    agent: u64,
    executable: u64,
    storage_type: u32,
    storage_base: usize,
    storage_size: usize,
    storage_offset: usize,
    segment_base: u64,
    segment_size: u64,
}

/// `hsa_ven_amd_loader_1_00_pfn_t`.
#[derive(Default)]
#[repr(C)]
struct LoaderTable {
    query_host_address: usize,
    query_segment_descriptors: Option<unsafe extern "C" fn(*mut Segment, *mut usize) -> c_int>,
    query_executable: usize,
}

type Callback = unsafe extern "C" fn(*const c_char, *mut c_void);

/// A function, and the place in it where the debug information has one.
#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    pub function: String,
    pub line: Option<String>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.function)?;
        self.line
            .iter()
            .try_for_each(|line| write!(f, " at {line}"))
    }
}

pub struct Symbolizer {
    segments: Vec<Segment>,
    comgr: *mut c_void,
}

/// The first of these libraries that is loaded, or else the first that can be.
fn library(names: &[&CStr]) -> Option<*mut c_void> {
    let attempts = [sys::RTLD_NOLOAD, 0].map(|flag| names.iter().map(move |name| (name, flag)));
    // SAFETY: the names are C strings, of libraries that the runtime itself loads.
    let open = |(name, flag): (&&CStr, c_int)| unsafe {
        sys::dlopen(name.as_ptr(), sys::RTLD_LAZY | flag)
    };
    attempts
        .into_iter()
        .flatten()
        .map(open)
        .find(|library| !library.is_null())
}

fn succeeded(status: c_int) -> Option<()> {
    (status == 0).then_some(())
}

impl Symbolizer {
    pub fn new() -> Option<Self> {
        type GetTable = unsafe extern "C" fn(u16, u16, usize, *mut LoaderTable) -> c_int;
        let runtime = library(&[c"libhsa-runtime64.so.1"])?;
        let comgr = library(&[
            c"libamd_comgr.so.3",
            c"libamd_comgr.so.2",
            c"libamd_comgr.so",
        ])?;
        let (mut table, mut count) = (LoaderTable::default(), 0);
        // SAFETY: the types and the arguments are those of HSA's headers.
        unsafe {
            let get: GetTable = sys::function(runtime, c"hsa_system_get_major_extension_table")?;
            succeeded(get(
                HSA_EXTENSION_AMD_LOADER,
                1,
                size_of_val(&table),
                &mut table,
            ))?;
            let query = table.query_segment_descriptors?;
            succeeded(query(null_mut(), &mut count))?;
            let mut segments = vec![Segment::default(); count];
            succeeded(query(segments.as_mut_ptr(), &mut count))?;
            Some(Self { segments, comgr })
        }
    }

    /// The functions that an instruction is in, from the innermost inlined one.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        self.symbolize(address)
            .map_or(Vec::new(), |text| parse(&text))
    }

    pub fn kernel_described_at(&self, descriptor: u64) -> Option<String> {
        /// The offset of `kernel_code_entry_byte_offset`.
        const ENTRY_OFFSET: u64 = 16;
        // SAFETY: the memory is mapped and aligned.
        let distance = unsafe { *memory::pointer::<i64>(descriptor.wrapping_add(ENTRY_OFFSET))? };
        Some(
            self.frames(descriptor.wrapping_add_signed(distance))
                .pop()?
                .function,
        )
    }

    fn symbolize(&self, address: u64) -> Option<String> {
        type CreateData = unsafe extern "C" fn(c_int, *mut u64) -> c_int;
        type SetData = unsafe extern "C" fn(u64, usize, *const u8) -> c_int;
        type CreateSymbolizer = unsafe extern "C" fn(u64, Callback, *mut u64) -> c_int;
        type Symbolize = unsafe extern "C" fn(u64, u64, bool, *mut c_void) -> c_int;

        unsafe extern "C" fn append(symbol: *const c_char, text: *mut c_void) {
            // SAFETY: comgr passes a C string, and the pointer that it was given below.
            unsafe { (*text.cast::<String>()).push_str(&CStr::from_ptr(symbol).to_string_lossy()) };
        }

        let in_memory =
            |s: &&Segment| s.storage_type == HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY;
        let holds = |s: &&Segment| address.wrapping_sub(s.segment_base) < s.segment_size;
        let segment = self.segments.iter().filter(in_memory).find(holds)?;
        // The loader has one segment for a whole code object, which starts at its address 0.
        let offset = address - segment.segment_base;
        let (mut data, mut symbolizer, mut text) = (0, 0, String::new());
        // SAFETY: the types and the arguments are those of comgr's header, and the runtime keeps a
        // code object's bytes for as long as it is loaded.
        unsafe {
            let create_data: CreateData = sys::function(self.comgr, c"amd_comgr_create_data")?;
            let set_data: SetData = sys::function(self.comgr, c"amd_comgr_set_data")?;
            let create: CreateSymbolizer =
                sys::function(self.comgr, c"amd_comgr_create_symbolizer_info")?;
            let symbolize: Symbolize = sys::function(self.comgr, c"amd_comgr_symbolize")?;
            succeeded(create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &mut data))?;
            succeeded(set_data(
                data,
                segment.storage_size,
                segment.storage_base as *const u8,
            ))?;
            succeeded(create(data, append, &mut symbolizer))?;
            succeeded(symbolize(symbolizer, offset, true, (&raw mut text).cast()))?;
        }
        Some(text)
    }
}

/// Reads the symbolizer's lines, which have `??` for what it does not know, and 0 for no line.
fn parse(text: &str) -> Vec<Frame> {
    let frame = |line: &str| {
        let (function, place) = line
            .trim_start_matches(" (inlined by) ")
            .split_once(" at ")?;
        let is_known = !place.starts_with("??") && !place.ends_with(":0:0");
        (function != "??").then(|| Frame {
            function: function.to_owned(),
            line: is_known.then(|| place.to_owned()),
        })
    };
    text.lines().filter_map(frame).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inlined_frames_and_missing_lines_are_told_apart() {
        let text = "get(int) at a b.h:3:9\n (inlined by) fill(int*) at ??:0:0\n?? at ??:0:0\n\n";
        let frames: Vec<String> = parse(text).iter().map(Frame::to_string).collect();
        assert_eq!(frames, ["get(int) at a b.h:3:9", "fill(int*)"]);
    }
}
