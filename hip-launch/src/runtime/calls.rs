//! The functions that HIP and NVIDIA's driver API have in common, under their two names.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::library::Library;

pub type Handle = *mut c_void;

/// Each returns an error code.
macro_rules! calls {
    ($($field:ident: $hip:literal $cuda:literal ($($parameter:ty),*);)*) => {
        pub struct Calls {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Calls {
            /// The error is the name of a function that the library lacks.
            pub fn load(library: Library, is_hip: bool) -> Result<Self, &'static str> {
                Ok(Self {
                    $($field: {
                        let name = if is_hip { $hip } else { $cuda };
                        // SAFETY: both vendors' headers declare it with this type.
                        unsafe { library.get(name) }.ok_or(name)?
                    },)*
                })
            }
        }
    };
}

calls! {
    init: "hipInit" "cuInit" (c_uint);
    device_count: "hipGetDeviceCount" "cuDeviceGetCount" (*mut c_int);
    current_device: "hipGetDevice" "cuCtxGetDevice" (*mut c_int);
    device_name: "hipDeviceGetName" "cuDeviceGetName" (*mut c_char, c_int, c_int);
    synchronize: "hipDeviceSynchronize" "cuCtxSynchronize" ();
    allocate: "hipMalloc" "cuMemAlloc_v2" (*mut Handle, usize);
    free: "hipFree" "cuMemFree_v2" (Handle);
    fill: "hipMemsetD8" "cuMemsetD8_v2" (Handle, u8, usize);
    upload: "hipMemcpyHtoD" "cuMemcpyHtoD_v2" (Handle, *const c_void, usize);
    download: "hipMemcpyDtoH" "cuMemcpyDtoH_v2" (*mut c_void, Handle, usize);
    create_stream: "hipStreamCreateWithFlags" "cuStreamCreate" (*mut Handle, c_uint);
    destroy_stream: "hipStreamDestroy" "cuStreamDestroy_v2" (Handle);
    synchronize_stream: "hipStreamSynchronize" "cuStreamSynchronize" (Handle);
    wait_for_event: "hipStreamWaitEvent" "cuStreamWaitEvent" (Handle, Handle, c_uint);
    create_event: "hipEventCreateWithFlags" "cuEventCreate" (*mut Handle, c_uint);
    destroy_event: "hipEventDestroy" "cuEventDestroy_v2" (Handle);
    record_event: "hipEventRecord" "cuEventRecord" (Handle, Handle);
    synchronize_event: "hipEventSynchronize" "cuEventSynchronize" (Handle);
    elapsed_time: "hipEventElapsedTime" "cuEventElapsedTime" (*mut f32, Handle, Handle);
    load_module: "hipModuleLoadData" "cuModuleLoadData" (*mut Handle, *const c_void);
    module_function: "hipModuleGetFunction" "cuModuleGetFunction" (*mut Handle, Handle, *const c_char);
    module_variable: "hipModuleGetGlobal" "cuModuleGetGlobal_v2" (*mut Handle, *mut usize, Handle, *const c_char);
    launch_function: "hipModuleLaunchKernel" "cuLaunchKernel"
        (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle);
}
