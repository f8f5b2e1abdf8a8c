//! What only AMD's runtime has.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::library::Library;
use crate::arch::Archs;
use crate::error::Error;

/// From HIP 6, `hipDeviceProp_t` has another layout, which this function fills.
const NEW_PROPERTIES: &str = "hipGetDevicePropertiesR0600";

pub struct Hip {
    pub set_device: unsafe extern "C" fn(c_int) -> c_int,
    pub error_text: unsafe extern "C" fn(c_int) -> *const c_char,
    properties: unsafe extern "C" fn(*mut u64, c_int) -> c_int,
    /// That of `gcnArchName` in `hipDeviceProp_t`.
    arch_offset: usize,
}

/// A runtime that the program has linked comes first, since its kernels are registered there.
pub fn open() -> Option<Library> {
    if Library::LINKED.has("hipInit") {
        return Some(Library::LINKED);
    }
    let named = std::env::var("ROCM_PATH").map(|root| format!("{root}/lib/"));
    let folders = named
        .into_iter()
        .chain([String::new(), "/opt/rocm/lib/".to_owned()]);
    folders.into_iter().find_map(|folder| {
        let mut versions = [".7", ".6", ".5", ""].into_iter();
        versions.find_map(|version| Library::open(&format!("{folder}libamdhip64.so{version}")))
    })
}

impl Hip {
    pub fn load(library: Library) -> Option<Self> {
        let (properties, arch_offset) = match library.has(NEW_PROPERTIES) {
            true => (NEW_PROPERTIES, 1160),
            false => ("hipGetDeviceProperties", 396),
        };
        // SAFETY: HIP's header declares them with these types.
        unsafe {
            Some(Self {
                set_device: library.get("hipSetDevice")?,
                error_text: library.get("hipGetErrorString")?,
                properties: library.get(properties)?,
                arch_offset,
            })
        }
    }

    /// The error is HIP's code.
    pub fn arch(&self, device: c_int) -> Result<String, c_int> {
        let mut properties = [0u64; 512];
        // SAFETY: the buffer is more than twice as large as either layout.
        match unsafe { (self.properties)(properties.as_mut_ptr(), device) } {
            0 => {
                let bytes = Vec::from_iter(properties.iter().flat_map(|word| word.to_ne_bytes()));
                Ok(super::text_in(&bytes[self.arch_offset..]))
            }
            code => Err(code),
        }
    }
}

/// HIP 5 aborts at its first call if a linked library has no code for one of the GPUs. So their archs
/// are asked of HSA, the layer below it.
pub fn check_before_first_call(library: Library, linked: &[Archs]) -> Result<(), Error> {
    if linked.is_empty() || library.has(NEW_PROPERTIES) {
        return Ok(());
    }
    let gpus = hsa_archs(library).unwrap_or_default();
    // These hide GPUs from HIP but not from HSA.
    let variables = [
        "HIP_VISIBLE_DEVICES",
        "CUDA_VISIBLE_DEVICES",
        "GPU_DEVICE_ORDINAL",
    ];
    let may_hide = variables
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    for archs in linked {
        let lacking = gpus.iter().find(|gpu| !archs.serve(gpu));
        if let Some(gpu) = lacking.filter(|_| !may_hide || !gpus.iter().any(|it| archs.serve(it))) {
            return Err(archs.mismatch("the program's GPU code", gpu));
        }
    }
    Ok(())
}

fn hsa_archs(library: Library) -> Option<Vec<String>> {
    const AGENT_INFO_ISA: c_int = 19;
    const ISA_INFO_NAME: c_int = 1;
    type Visit = extern "C" fn(u64, &mut Vec<u64>) -> c_int;
    type GetInfo = unsafe extern "C" fn(u64, c_int, *mut c_void) -> c_int;
    extern "C" fn collect(agent: u64, agents: &mut Vec<u64>) -> c_int {
        agents.push(agent);
        0
    }
    // SAFETY: hsa.h declares the functions with these types, and each value fits its buffer. HSA
    // counts its users, so it stays up for HIP.
    unsafe {
        let init: unsafe extern "C" fn() -> c_int = library.get("hsa_init")?;
        let visit: unsafe extern "C" fn(Visit, &mut Vec<u64>) -> c_int =
            library.get("hsa_iterate_agents")?;
        let of_agent: GetInfo = library.get("hsa_agent_get_info")?;
        let of_isa: GetInfo = library.get("hsa_isa_get_info_alt")?;
        let (mut agents, mut archs) = (Vec::new(), Vec::new());
        (init() == 0 && visit(collect, &mut agents) == 0).then_some(())?;
        for agent in agents {
            let (mut isa, mut name) = (0u64, [0u8; 256]);
            // A CPU has no instruction set here.
            if of_agent(agent, AGENT_INFO_ISA, (&raw mut isa).cast()) == 0
                && isa != 0
                && of_isa(isa, ISA_INFO_NAME, name.as_mut_ptr().cast()) == 0
            {
                let name = CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?;
                archs.push(name.split_once("--")?.1.to_owned());
            }
        }
        Some(archs)
    }
}
