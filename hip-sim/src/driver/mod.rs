//! Stands in for Linux's `amdkfd` driver: its files, its ioctls and the queues that it sets up.

mod allocator;
mod kfd;
mod queue;
pub mod topology;

use std::collections::BTreeMap;
use std::ffi::{c_int, c_ulong, c_void};
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::time::Duration;

use allocator::{Allocator, Backing, DOORBELLS_OFFSET, EVENTS_OFFSET};
use queue::Queue;

use crate::device::memory::{self, APERTURE_LIMIT, LDS_APERTURE, PRIVATE_APERTURE};
use crate::device::{self, events, lock};
use crate::sys::{self, EINVAL, ENOMEM};

pub const DEVICE_FILES: [&str; 2] = ["/dev/kfd", "/dev/dri/renderD128"];

/// As many queues as the runtime has doorbells for.
const MAX_QUEUES: u32 = 512;

struct Driver {
    file: File,
    /// The file's device and inode, by which its descriptors are recognised.
    identity: (u64, u64),
    process: u32,
    allocator: Mutex<Allocator>,
    queues: Mutex<BTreeMap<u32, Queue>>,
    /// Whether the runtime has taken the GPU into use, which it shows by setting up scratch memory
    /// or a trap handler for it.
    is_accepted: AtomicBool,
}

/// The driver that was opened last. After a `fork`, it is the parent's until the child opens its
/// own. It is no lock, which in that child might be held for ever.
static DRIVER: AtomicPtr<Driver> = AtomicPtr::new(std::ptr::null_mut());

/// An `errno` value.
type Errno = c_int;

fn last_opened() -> Option<&'static Driver> {
    // SAFETY: a driver is never freed.
    unsafe { DRIVER.load(Ordering::Acquire).as_ref() }
}

/// This process's own driver. A child must not touch its parent's, whose memory it shares.
fn own() -> Option<&'static Driver> {
    last_opened().filter(|driver| driver.process == std::process::id())
}

/// Opens one of the [`DEVICE_FILES`].
pub fn open() -> io::Result<File> {
    loop {
        let before = DRIVER.load(Ordering::Acquire);
        if let Some(driver) = own() {
            return driver.file.try_clone();
        }
        let new = Driver::new().unwrap_or_else(|error| {
            device::stop(format_args!(
                "the simulated GPU cannot reserve addresses for its memory: {error}\n  \
                 help: lift any limit set with `ulimit -v`"
            ))
        });
        // If another thread was quicker, the next round takes its driver.
        let new = Box::into_raw(Box::new(new));
        let _ = DRIVER.compare_exchange(before, new, Ordering::AcqRel, Ordering::Acquire);
    }
}

/// Whether a descriptor came from [`open`].
pub fn is_device(descriptor: c_int) -> bool {
    last_opened()
        .filter(|_| descriptor >= 0)
        .is_some_and(|driver| {
            // SAFETY: the file is only examined, and never closed.
            let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
            identity(&file).is_ok_and(|identity| identity == driver.identity)
        })
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|found| (found.dev(), found.ino()))
}

/// A runtime passes over a GPU that it does not know. Tests would then skip themselves, and pass.
extern "C" fn fail_unless_accepted() {
    if own().is_some_and(|driver| !driver.is_accepted.load(Ordering::Relaxed)) {
        device::stop(format_args!(
            "the HIP runtime did not accept the simulated {}, so no kernel ran\n  \
             help: use a ROCm release that supports this GPU, or simulate an older GPU",
            device::gpu()
        ));
    }
}

/// Serves an ioctl on a device file. One that is not listed fails, as on an older kernel.
///
/// # Safety
/// `data` must point to the arguments that Linux defines for the request.
pub unsafe fn ioctl(request: c_ulong, data: *mut c_void) -> Result<(), Errno> {
    let [number, base, ..] = request.to_le_bytes();
    let driver = own().filter(|_| base == kfd::IOCTL_BASE);
    let driver = driver.ok_or(EINVAL)?;
    // SAFETY: each arm takes `data`, and any pointer in it, for what its request defines.
    unsafe {
        match number {
            kfd::GET_VERSION => {
                // A runtime starts with this. Other programs only check that the file opens.
                if device::gpu().xnack == Some(true) {
                    memory::reach_pageable_memory();
                }
                sys::atexit(fail_unless_accepted);
                *data.cast() = kfd::VERSION;
            }
            kfd::GET_PROCESS_APERTURES_NEW => {
                let args: &mut kfd::ProcessApertures = &mut *data.cast();
                if args.num_of_nodes > 0 {
                    args.apertures_ptr.write(APERTURES);
                }
                args.num_of_nodes = 1;
            }
            kfd::GET_CLOCK_COUNTERS => *data.cast() = clock_counters(),
            kfd::GET_TILE_CONFIG => {
                // The runtime's image support crashes as it starts if this fails.
                let args: &mut kfd::TileConfig = &mut *data.cast();
                (args.num_tile_configs, args.num_macro_tile_configs) = (0, 0);
                args.gb_addr_config = 0;
            }
            kfd::SET_XNACK_MODE => *data.cast() = i32::from(device::gpu().xnack == Some(true)),
            kfd::SET_SCRATCH_BACKING_VA | kfd::SET_TRAP_HANDLER => {
                driver.is_accepted.store(true, Ordering::Relaxed);
            }
            kfd::ACQUIRE_VM
            | kfd::ALLOC_QUEUE_GWS
            | kfd::SET_CU_MASK
            | kfd::SET_MEMORY_POLICY
            | kfd::UPDATE_QUEUE => {}

            kfd::AVAILABLE_MEMORY => *data.cast() = lock(&driver.allocator).free_vram(),
            kfd::ALLOC_MEMORY_OF_GPU => driver.allocate(&mut *data.cast())?,
            kfd::FREE_MEMORY_OF_GPU => lock(&driver.allocator).free(*data.cast()).ok_or(EINVAL)?,
            kfd::MAP_MEMORY_TO_GPU => memory::map(driver.region(&mut *data.cast())?),
            kfd::UNMAP_MEMORY_FROM_GPU => memory::unmap(driver.region(&mut *data.cast())?.address),

            kfd::CREATE_QUEUE => driver.create_queue(&mut *data.cast())?,
            kfd::DESTROY_QUEUE => {
                let queue = lock(&driver.queues).remove(&*data.cast());
                queue.ok_or(EINVAL)?.stop();
            }

            kfd::CREATE_EVENT => create_event(&mut *data.cast())?,
            kfd::DESTROY_EVENT => events::destroy(*data.cast()),
            kfd::SET_EVENT => events::set(*data.cast()),
            kfd::RESET_EVENT => events::reset(*data.cast()),
            kfd::WAIT_EVENTS => {
                let args: &mut kfd::WaitEvents = &mut *data.cast();
                let ids = (0..args.num_events).map(|i| (*args.events_ptr.add(i as usize)).event_id);
                let timeout = Duration::from_millis(args.timeout_ms.into());
                args.wait_result = match events::wait(ids, args.wait_for_all != 0, timeout) {
                    true => kfd::WAIT_RESULT_COMPLETE,
                    false => kfd::WAIT_RESULT_TIMEOUT,
                };
            }
            _ => return Err(EINVAL),
        }
    }
    Ok(())
}

const APERTURES: kfd::DeviceApertures = kfd::DeviceApertures {
    lds_base: LDS_APERTURE,
    lds_limit: LDS_APERTURE + APERTURE_LIMIT,
    scratch_base: PRIVATE_APERTURE,
    scratch_limit: PRIVATE_APERTURE + APERTURE_LIMIT,
    gpuvm_base: 0x10000,
    gpuvm_limit: (1 << 47) - 1,
    gpu_id: topology::GPU_ID,
};

fn clock_counters() -> kfd::ClockCounters {
    let now = device::now();
    kfd::ClockCounters {
        gpu_clock_counter: now,
        cpu_clock_counter: now,
        system_clock_counter: now,
        system_clock_freq: 1_000_000_000,
    }
}

fn create_event(args: &mut kfd::CreateEvent) -> Result<(), Errno> {
    let id = events::create(args.auto_reset != 0).ok_or(ENOMEM)?;
    (
        args.event_id,
        args.event_trigger_data,
        args.event_slot_index,
    ) = (id, id, id);
    let has_slot = args.event_type == kfd::EVENT_SIGNAL;
    args.event_page_offset = if has_slot { EVENTS_OFFSET } else { 0 };
    Ok(())
}

impl Driver {
    fn new() -> io::Result<Self> {
        let file = sys::memory_file()?;
        Ok(Self {
            identity: identity(&file)?,
            process: std::process::id(),
            allocator: Mutex::new(Allocator::new(&file)?),
            queues: Mutex::default(),
            is_accepted: AtomicBool::new(false),
            file,
        })
    }

    fn allocate(&self, args: &mut kfd::AllocMemory) -> Result<(), Errno> {
        let has = |flag| args.flags & flag != 0;
        let backing = if has(kfd::ALLOC_MEM_FLAGS_USERPTR) {
            Backing::User(args.mmap_offset as usize)
        } else if has(kfd::ALLOC_MEM_FLAGS_VRAM) {
            Backing::Vram
        } else {
            Backing::Host
        };
        let is_writable = has(kfd::ALLOC_MEM_FLAGS_WRITABLE);
        let made = lock(&self.allocator).allocate(args.va_addr, args.size, backing, is_writable);
        let (handle, offset) = made.ok_or(ENOMEM)?;
        args.handle = handle;
        args.mmap_offset = offset.unwrap_or(args.mmap_offset);
        Ok(())
    }

    /// The region that a request to map or unmap is about. It counts as done for every GPU.
    fn region(&self, args: &mut kfd::MapMemory) -> Result<memory::Region, Errno> {
        args.n_success = args.n_devices;
        lock(&self.allocator).region(args.handle).ok_or(EINVAL)
    }

    fn create_queue(&self, args: &mut kfd::CreateQueue) -> Result<(), Errno> {
        if args.queue_type != kfd::QUEUE_TYPE_COMPUTE_AQL {
            device::stop(
                "the simulated GPU has no copy engine\n  help: leave HSA_ENABLE_SDMA at 0",
            );
        }
        let mut queues = lock(&self.queues);
        let free = (0..MAX_QUEUES).find(|id| !queues.contains_key(id));
        args.queue_id = free.ok_or(ENOMEM)?;
        args.doorbell_offset = DOORBELLS_OFFSET + 8 * u64::from(args.queue_id);
        queues.insert(args.queue_id, Queue::start(args).map_err(|_| ENOMEM)?);
        Ok(())
    }
}
