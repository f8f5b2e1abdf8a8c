//! What a kernel's pointer parameters take.

use std::ffi::c_void;

use crate::buffer::Buffer;
use crate::element::Element;

/// An argument for a `const T*`: `&Buffer<T>`, a raw pointer, or another crate's memory.
///
/// Nothing here vouches for the address. The caller of the `unsafe` launch does.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a `const {T}*`, and `{Self}` is not one"
)]
pub trait ConstPointer<T> {
    /// Returns the address on the GPU.
    fn device_pointer(self) -> *const T;
}

/// An argument for a `T*`: `&mut Buffer<T>`, a raw pointer, or another crate's memory.
#[diagnostic::on_unimplemented(message = "the kernel takes a `{T}*`, and `{Self}` is not one")]
pub trait MutPointer<T> {
    /// Returns the address on the GPU.
    fn device_pointer(self) -> *mut T;
}

impl<T> ConstPointer<T> for *const T {
    fn device_pointer(self) -> *const T {
        self
    }
}

impl<T> ConstPointer<T> for *mut T {
    fn device_pointer(self) -> *const T {
        self
    }
}

impl<T> MutPointer<T> for *mut T {
    fn device_pointer(self) -> *mut T {
        self
    }
}

/// A buffer serves as a pointer to its elements, and as a `void*`.
macro_rules! for_buffers {
    ($($target:ty),*) => {$(
        impl<T: Element> ConstPointer<$target> for &Buffer<T> {
            fn device_pointer(self) -> *const $target {
                self.as_ptr().cast()
            }
        }

        impl<T: Element> ConstPointer<$target> for &mut Buffer<T> {
            fn device_pointer(self) -> *const $target {
                self.as_ptr().cast()
            }
        }

        impl<T: Element> MutPointer<$target> for &mut Buffer<T> {
            fn device_pointer(self) -> *mut $target {
                self.as_mut_ptr().cast()
            }
        }
    )*};
}

for_buffers!(T, c_void);
