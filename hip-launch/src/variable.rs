//! `__device__` and `__constant__` variables.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Mutex, PoisonError};

use crate::code::Symbol;
use crate::device::Device;
use crate::element::{Element, download, upload};
use crate::error::Error;

/// A `const` variable in device code. Each GPU has its own, and the methods use the current GPU's.
pub struct ConstVariable<T> {
    symbol: Symbol,
    /// Keeps one thread from reading what another has half written.
    turn: Mutex<()>,
    value: PhantomData<fn(T) -> T>,
}

impl<T: Element> ConstVariable<T> {
    /// # Safety
    ///
    /// The symbol must be a variable of this type.
    #[doc(hidden)]
    pub const unsafe fn new(symbol: Symbol) -> Self {
        Self {
            symbol,
            turn: Mutex::new(()),
            value: PhantomData,
        }
    }

    /// Waits for all work on the GPU, and returns the value. For one that is too large for the stack,
    /// there is [`read_boxed`](Self::read_boxed).
    pub fn read(&self) -> Result<T, Error> {
        Ok(*self.read_boxed()?)
    }

    /// As [`read`](Self::read), and the value is never on the stack.
    pub fn read_boxed(&self) -> Result<Box<T>, Error> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the variable is one `T`, and a slice of one has the layout of its element.
        unsafe {
            let values = download(Device::current()?, self.as_ptr()?, 1)?;
            Ok(Box::from_raw(
                Box::into_raw(values.into_boxed_slice()).cast(),
            ))
        }
    }

    /// Returns its address on the GPU.
    pub fn as_ptr(&self) -> Result<*const T, Error> {
        let address = self.symbol.address(Device::current()?, size_of::<T>())?;
        Ok(address.cast())
    }
}

/// A variable in device code, which the host can also write.
pub struct Variable<T>(ConstVariable<T>);

impl<T: Element> Variable<T> {
    /// # Safety
    ///
    /// The symbol must be a variable of this type.
    #[doc(hidden)]
    pub const unsafe fn new(symbol: Symbol) -> Self {
        // SAFETY: the caller vouches for it.
        Self(unsafe { ConstVariable::new(symbol) })
    }

    /// Waits for all work on the GPU, and replaces the value.
    pub fn write(&self, value: &T) -> Result<(), Error> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the variable is one `T`.
        unsafe {
            upload(
                Device::current()?,
                self.as_mut_ptr()?,
                std::slice::from_ref(value),
            )
        }
    }

    /// Returns its address on the GPU.
    pub fn as_mut_ptr(&self) -> Result<*mut T, Error> {
        self.as_ptr().map(<*const T>::cast_mut)
    }
}

impl<T> Deref for Variable<T> {
    type Target = ConstVariable<T>;

    fn deref(&self) -> &ConstVariable<T> {
        &self.0
    }
}
