//! The settings of one launch: what `<<<...>>>` holds.

use std::ffi::c_void;
use std::marker::PhantomData;

use crate::error::{Error, ErrorKind};
use crate::stream::AsStream;

/// The grid, the block, the dynamic shared memory and the stream of a launch.
///
/// ```
/// hip_launch::Launch::new((64, 64), (16, 16)).shared_bytes(1024);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    grid: [i128; 3],
    block: [i128; 3],
    shared_bytes: usize,
    pub(crate) stream: *mut c_void,
    borrow: PhantomData<&'a ()>,
}

impl Launch<'static> {
    /// Takes the number of blocks and of threads in each, as integers or as tuples of two or three.
    ///
    /// A number that is not positive or does not fit 32 bits makes the launch fail.
    #[inline]
    pub fn new(grid: impl Dimensions, block: impl Dimensions) -> Self {
        Self {
            grid: grid.extents(),
            block: block.extents(),
            shared_bytes: 0,
            stream: std::ptr::null_mut(),
            borrow: PhantomData,
        }
    }
}

impl Launch<'_> {
    /// Sets the size of each block's `extern __shared__` array.
    #[must_use]
    #[inline]
    pub fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self {
            shared_bytes,
            ..self
        }
    }

    /// Launches on this stream, in place of the default one.
    #[must_use]
    #[inline]
    pub fn stream(self, stream: &impl AsStream) -> Launch<'_> {
        Launch {
            grid: self.grid,
            block: self.block,
            shared_bytes: self.shared_bytes,
            stream: stream.as_raw_stream(),
            borrow: PhantomData,
        }
    }

    /// The grid, the block and the shared bytes, as the runtimes take them.
    pub(crate) fn sizes(&self) -> Result<(Dim3, Dim3, u32), Error> {
        let (grid, block, shared) = (self.grid, self.block, self.shared_bytes);
        match (Dim3::new(grid), Dim3::new(block), u32::try_from(shared)) {
            (Some(grid), Some(block), Ok(shared)) => Ok((grid, block, shared)),
            _ => Err(Error::new(
                ErrorKind::InvalidArgument,
                format!(
                    "cannot launch {grid:?} blocks of {block:?} threads with {shared} shared bytes"
                ),
            )),
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Dim3(pub u32, pub u32, pub u32);

impl Dim3 {
    fn new([x, y, z]: [i128; 3]) -> Option<Self> {
        let fits = |extent| 0 < extent && extent <= u32::MAX as i128;
        (fits(x) && fits(y) && fits(z)).then_some(Self(x as u32, y as u32, z as u32))
    }
}

/// An integer that counts blocks or threads.
pub trait Extent {
    /// Returns the same number.
    fn widen(self) -> i128;
}

/// The size of a grid or a block: an integer, or a tuple of two or three.
pub trait Dimensions {
    /// Returns the extents in x, y and z.
    fn extents(self) -> [i128; 3];
}

macro_rules! extents {
    ($($name:ty)*) => {$(
        impl Extent for $name {
            #[inline]
            fn widen(self) -> i128 {
                self as i128
            }
        }
    )*};
}

extents!(u8 u16 u32 u64 usize i16 i32 i64 isize);

impl<X: Extent> Dimensions for X {
    fn extents(self) -> [i128; 3] {
        [self.widen(), 1, 1]
    }
}

impl<X: Extent, Y: Extent> Dimensions for (X, Y) {
    fn extents(self) -> [i128; 3] {
        [self.0.widen(), self.1.widen(), 1]
    }
}

impl<X: Extent, Y: Extent, Z: Extent> Dimensions for (X, Y, Z) {
    fn extents(self) -> [i128; 3] {
        [self.0.widen(), self.1.widen(), self.2.widen()]
    }
}
