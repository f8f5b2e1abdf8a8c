//! The types that device memory can hold, and copies of them.

use crate::device::Device;
use crate::error::{Error, ErrorKind};

/// A type whose values can be copied to a GPU and back: numbers, `bool`, raw pointers, arrays of
/// those, and the types of generated bindings.
///
/// # Safety
///
/// Whatever bytes [`is_valid`](Self::is_valid) accepts must be a value of the type.
pub unsafe trait Element: Copy + 'static {
    /// Whether some bytes are no value of the type. If not, `is_valid` is never called.
    const NEEDS_CHECK: bool = false;

    /// Returns whether the bytes there are a value of the type.
    ///
    /// # Safety
    ///
    /// They must all be initialised. They need not be aligned.
    unsafe fn is_valid(_value: *const Self) -> bool {
        true
    }
}

macro_rules! any_bytes {
    ($($name:ty)*) => {$(
        // SAFETY: all bit patterns are values.
        unsafe impl Element for $name {}
    )*};
}

any_bytes!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

// SAFETY: any address is a raw pointer.
unsafe impl<T: 'static> Element for *const T {}
// SAFETY: the same.
unsafe impl<T: 'static> Element for *mut T {}

// SAFETY: only 0 and 1 pass.
unsafe impl Element for bool {
    const NEEDS_CHECK: bool = true;

    unsafe fn is_valid(value: *const Self) -> bool {
        // SAFETY: the byte is initialised.
        unsafe { *value.cast::<u8>() <= 1 }
    }
}

// SAFETY: an array has nothing but its elements.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    const NEEDS_CHECK: bool = T::NEEDS_CHECK;

    unsafe fn is_valid(value: *const Self) -> bool {
        // SAFETY: each element is inside the array.
        (0..N).all(|index| unsafe { T::is_valid(value.cast::<T>().add(index)) })
    }
}

/// Bytes that a C++ struct leaves unused where Rust would not, as before an `alignas` field. All are
/// equal. `..Default::default()` fills them in.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Padding<const N: usize>(std::mem::MaybeUninit<[u8; N]>);

impl<const N: usize> Default for Padding<N> {
    fn default() -> Self {
        Self(std::mem::MaybeUninit::zeroed())
    }
}

impl<const N: usize> PartialEq for Padding<N> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<const N: usize> std::fmt::Debug for Padding<N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

/// Copies to the device, between two waits: NVIDIA's call can return before the bytes have arrived.
///
/// # Safety
///
/// `to` must have room for them.
pub(crate) unsafe fn upload<T: Element>(
    device: Device,
    to: *mut T,
    values: &[T],
) -> Result<(), Error> {
    let bytes = size_of_val(values);
    device.synchronize()?;
    if bytes > 0 {
        // SAFETY: both sides are that long.
        device.call("copy to the GPU", |it| unsafe {
            (it.calls.upload)(to.cast(), values.as_ptr().cast(), bytes)
        })?;
    }
    device.synchronize()
}

/// Waits for the device, and copies from it.
///
/// # Safety
///
/// `from` must hold that many elements.
pub(crate) unsafe fn download<T: Element>(
    device: Device,
    from: *const T,
    length: usize,
) -> Result<Vec<T>, Error> {
    let (mut values, bytes) = (Vec::<T>::new(), length * size_of::<T>());
    values.try_reserve_exact(length).map_err(|error| {
        Error::new(
            ErrorKind::InvalidArgument,
            format!("cannot copy {bytes} bytes from the GPU: {error}"),
        )
    })?;
    let start = values.as_mut_ptr();
    device.synchronize()?;
    if bytes > 0 {
        // SAFETY: both sides are that long.
        device.call("copy from the GPU", |it| unsafe {
            (it.calls.download)(start.cast(), from.cast_mut().cast(), bytes)
        })?;
    }
    let mut checked = 0..if T::NEEDS_CHECK { length } else { 0 };
    // SAFETY: the copy has initialised every byte.
    if let Some(index) = checked.find(|&index| !unsafe { T::is_valid(start.add(index)) }) {
        let message = format!(
            "element {index} on the GPU is no `{}`",
            std::any::type_name::<T>()
        );
        return Err(Error::new(ErrorKind::InvalidValue, message));
    }
    // SAFETY: they are all values.
    unsafe { values.set_len(length) };
    Ok(values)
}
