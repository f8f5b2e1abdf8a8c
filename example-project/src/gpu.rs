//! The GPU, and the device code that this program holds.

use hip_launch::{Device, ErrorKind};

/// The name of the first GPU, or why there is none.
pub fn name() -> Result<String, hip_launch::Error> {
    Device::current()?.name()
}

/// Prints what the program holds and which GPU it found. Returns whether it found one.
pub fn introduce() -> Result<bool, hip_launch::Error> {
    // hip-build sets these two variables for the crate whose build script calls it.
    println!("platform: {}", env!("HIP_BUILD_PLATFORM"));
    println!("archs:    {}", env!("HIP_BUILD_ARCHS").replace(',', ", "));
    let found = name();
    match &found {
        Ok(name) => println!("GPU:      {name}\n"),
        Err(error) if error.kind() == ErrorKind::NotBuiltForGpu => return Err(error.clone()),
        Err(error) => println!("GPU:      none, so no kernel will run ({error})\n"),
    }
    Ok(found.is_ok())
}
