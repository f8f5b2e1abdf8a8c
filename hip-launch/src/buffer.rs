//! Owned device memory.

use std::ptr::null_mut;

use crate::device::Device;
use crate::element::{Element, download, upload};
use crate::error::{Error, ErrorKind};

/// An array in the memory of the GPU that was current when it was made.
///
/// Its copies, and its drop, first wait for all work on that GPU.
#[derive(Debug)]
pub struct Buffer<T: Element> {
    /// Null if it has no bytes.
    start: *mut T,
    length: usize,
    device: Device,
}

// SAFETY: device memory belongs to no thread, and only `&mut self` writes to it.
unsafe impl<T: Element> Send for Buffer<T> {}
// SAFETY: the same.
unsafe impl<T: Element> Sync for Buffer<T> {}

impl<T: Element> Buffer<T> {
    /// Makes a buffer with a copy of these values.
    pub fn from_slice(values: &[T]) -> Result<Self, Error> {
        let mut buffer = Self::allocate(values.len())?;
        buffer.copy_from_slice(values)?;
        Ok(buffer)
    }

    /// Makes a buffer of that many elements, with all bytes zero.
    pub fn zeroed(length: usize) -> Result<Self, Error> {
        let buffer = Self::allocate(length)?;
        let (start, bytes) = (buffer.start.cast(), length * size_of::<T>());
        if bytes > 0 {
            // SAFETY: that is the allocation.
            buffer.device.call("clear GPU memory", |it| unsafe {
                (it.calls.fill)(start, 0, bytes)
            })?;
            buffer.device.synchronize()?;
        }
        Ok(buffer)
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Returns whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Returns the GPU that it is on.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Copies the elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        // SAFETY: that is the allocation.
        unsafe { download(self.device, self.start, self.length) }
    }

    /// Replaces the elements. Fails unless there are as many values.
    pub fn copy_from_slice(&mut self, values: &[T]) -> Result<(), Error> {
        if values.len() != self.length {
            let message = format!(
                "cannot copy {} values into a buffer of {}",
                values.len(),
                self.length
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        // SAFETY: the lengths are equal.
        unsafe { upload(self.device, self.start, values) }
    }

    /// Returns its address on the GPU, for a struct's field, an offset or another crate.
    pub fn as_ptr(&self) -> *const T {
        self.start
    }

    /// As [`as_ptr`](Self::as_ptr), for writing.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.start
    }

    fn allocate(length: usize) -> Result<Self, Error> {
        let refuse = |why: &str| {
            let message = format!(
                "a buffer of {length} `{}` {why}",
                std::any::type_name::<T>()
            );
            Error::new(ErrorKind::InvalidArgument, message)
        };
        let layout = std::alloc::Layout::array::<T>(length).map_err(|_| refuse("is too large"))?;
        let (device, mut start) = (Device::current()?, null_mut());
        if layout.size() > 0 {
            let action = format!("allocate {} bytes on the GPU", layout.size());
            // SAFETY: it writes one pointer.
            device.call(&action, |it| unsafe {
                (it.calls.allocate)(&mut start, layout.size())
            })?;
        }
        let buffer = Self {
            start: start.cast(),
            length,
            device,
        };
        match buffer.start.is_aligned() {
            true => Ok(buffer),
            false => Err(refuse("needs more alignment than the runtime gives")),
        }
    }
}

impl<T: Element> Drop for Buffer<T> {
    fn drop(&mut self) {
        // If the wait fails, a kernel may still be using the memory, so it is left.
        if !self.start.is_null() && self.device.synchronize().is_ok() {
            // SAFETY: this is the allocation, and nothing uses it any more.
            let _ = self.device.call("free GPU memory", |it| unsafe {
                (it.calls.free)(self.start.cast())
            });
        }
    }
}
