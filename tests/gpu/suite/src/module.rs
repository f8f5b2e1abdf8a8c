//! Loads the module as a program with no HIP runtime linked would: through `dlopen`.

use std::error::Error;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use libloading::Library;

use crate::launch::{BLOCKS, THREADS, VALUES, check};

type Handle = *mut c_void;

#[repr(C, align(4096))]
struct Aligned<T: ?Sized>(T);

static MODULE: &Aligned<[u8]> =
    &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/module.hipfb")));

/// The two vendors' calls differ only in their names.
struct Names {
    library: &'static str,
    load: &'static str,
    function: &'static str,
    allocate: &'static str,
    launch: &'static str,
    copy: &'static str,
}

const AMD: Names = Names {
    library: "libamdhip64.so",
    load: "hipModuleLoadData",
    function: "hipModuleGetFunction",
    allocate: "hipMalloc",
    launch: "hipModuleLaunchKernel",
    copy: "hipMemcpyDtoH",
};

const NVIDIA: Names = Names {
    library: "libcuda.so.1",
    load: "cuModuleLoadData",
    function: "cuModuleGetFunction",
    allocate: "cuMemAlloc_v2",
    launch: "cuLaunchKernel",
    copy: "cuMemcpyDtoH_v2",
};

type Load = unsafe extern "C" fn(&mut Handle, *const u8) -> c_int;
type Function = unsafe extern "C" fn(&mut Handle, Handle, *const c_char) -> c_int;
type Allocate = unsafe extern "C" fn(&mut Handle, usize) -> c_int;
type Copy = unsafe extern "C" fn(*mut u32, Handle, usize) -> c_int;
#[rustfmt::skip]
type Launch = unsafe extern "C" fn(
    Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle,
) -> c_int;

/// The values that the module's kernel of this name writes.
pub fn run(kernel: &CStr) -> Result<Vec<u32>, Box<dyn Error>> {
    let names = match env!("HIP_BUILD_PLATFORM") {
        "nvidia" => NVIDIA,
        _ => AMD,
    };
    let mut values = vec![0; VALUES as usize];
    let size = size_of_val(&*values);
    let (mut module, mut function, mut buffer) = (null_mut(), null_mut(), null_mut());
    // SAFETY: the types are those of the vendors' headers, and the kernel writes `VALUES` values.
    unsafe {
        let api = Library::new(names.library)?;
        check(api.get::<Load>(names.load.as_bytes())?(
            &mut module,
            MODULE.0.as_ptr(),
        ))?;
        check(api.get::<Function>(names.function.as_bytes())?(
            &mut function,
            module,
            kernel.as_ptr(),
        ))?;
        check(api.get::<Allocate>(names.allocate.as_bytes())?(
            &mut buffer,
            size,
        ))?;
        let mut arguments = [(&raw mut buffer).cast()];
        let (launch, arguments) = (
            api.get::<Launch>(names.launch.as_bytes())?,
            arguments.as_mut_ptr(),
        );
        #[rustfmt::skip]
        check(launch(function, BLOCKS, 1, 1, THREADS, 1, 1, 0, null_mut(), arguments, null_mut()))?;
        check(api.get::<Copy>(names.copy.as_bytes())?(
            values.as_mut_ptr(),
            buffer,
            size,
        ))?;
    }
    Ok(values)
}
