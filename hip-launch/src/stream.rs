//! Streams and events.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

use crate::device::Device;
use crate::error::Error;

/// Something to launch on: a [`Stream`], a raw `hipStream_t` or `CUstream`, or another crate's stream.
///
/// Nothing here vouches for the handle. The caller of the `unsafe` launch does.
pub trait AsStream {
    /// Returns the runtime's handle. Null is the default stream.
    fn as_raw_stream(&self) -> *mut c_void;
}

impl<T> AsStream for *mut T {
    fn as_raw_stream(&self) -> *mut c_void {
        self.cast()
    }
}

/// A queue of launches, which run in order, and beside those of other streams.
///
/// As in HIP, a launch on the default stream waits for all others, and they wait for it.
#[derive(Debug)]
pub struct Stream {
    handle: *mut c_void,
    device: Device,
}

// SAFETY: both runtimes let any thread use a stream, and several at once.
unsafe impl Send for Stream {}
// SAFETY: the same.
unsafe impl Sync for Stream {}

impl Stream {
    /// Makes a stream on the current GPU.
    pub fn new() -> Result<Self, Error> {
        let (device, mut handle) = (Device::current()?, null_mut());
        // SAFETY: it writes one handle.
        device.call("make a stream", |it| unsafe {
            (it.calls.create_stream)(&mut handle, 0)
        })?;
        Ok(Self { handle, device })
    }

    /// Waits for all that has been launched on it.
    pub fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the stream is alive.
        self.device.call("finish a stream's work", |it| unsafe {
            (it.calls.synchronize_stream)(self.handle)
        })
    }

    /// Returns an event that happens when all that has been launched on it so far is done.
    pub fn record(&self) -> Result<Event, Error> {
        Event::on(self.device, self.handle)
    }

    /// Makes later launches on it wait for the event.
    pub fn wait(&self, event: &Event) -> Result<(), Error> {
        // SAFETY: both are alive, and the runtime keeps what it needs of the event.
        self.device.call("wait for an event", |it| unsafe {
            (it.calls.wait_for_event)(self.handle, event.handle, 0)
        })
    }
}

impl AsStream for Stream {
    fn as_raw_stream(&self) -> *mut c_void {
        self.handle
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A wait for the whole device may not cover a stream that is gone.
        let _ = self.synchronize();
        // SAFETY: nothing uses it any more.
        let _ = self.device.call("destroy a stream", |it| unsafe {
            (it.calls.destroy_stream)(self.handle)
        });
    }
}

/// A point in a stream's work, from [`Stream::record`] or [`Event::record`].
#[derive(Debug)]
pub struct Event {
    handle: *mut c_void,
    device: Device,
}

// SAFETY: both runtimes let any thread use an event, and it is never recorded again.
unsafe impl Send for Event {}
// SAFETY: the same.
unsafe impl Sync for Event {}

impl Event {
    /// As [`Stream::record`], for the current GPU's default stream.
    pub fn record() -> Result<Self, Error> {
        Self::on(Device::current()?, null_mut())
    }

    /// Waits until it has happened.
    pub fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the event is alive.
        self.device.call("wait for an event", |it| unsafe {
            (it.calls.synchronize_event)(self.handle)
        })
    }

    /// Waits for both events, and returns the GPU's time from `earlier` to this one, or else zero.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration, Error> {
        earlier.synchronize().and(self.synchronize())?;
        let mut milliseconds = 0.0;
        // SAFETY: both are alive, and it writes one number.
        self.device.call("time two events", |it| unsafe {
            (it.calls.elapsed_time)(&mut milliseconds, earlier.handle, self.handle)
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1000.0).unwrap_or_default())
    }

    /// Returns its `hipEvent_t` or `CUevent`.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle
    }

    fn on(device: Device, stream: *mut c_void) -> Result<Self, Error> {
        let mut handle = null_mut();
        // SAFETY: it writes one handle.
        device.call("make an event", |it| unsafe {
            (it.calls.create_event)(&mut handle, 0)
        })?;
        let event = Self { handle, device };
        // SAFETY: the callers' streams are alive.
        device.call("record an event", |it| unsafe {
            (it.calls.record_event)(handle, stream)
        })?;
        Ok(event)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the runtimes allow this even before the event has happened.
        let _ = self.device.call("destroy an event", |it| unsafe {
            (it.calls.destroy_event)(self.handle)
        });
    }
}
