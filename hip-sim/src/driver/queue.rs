//! The command processor: a thread for each of the runtime's queues, which runs its AQL packets.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU16, AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::kfd;
use crate::device::{self, events, memory};
use crate::dispatch::{self, DispatchPacket, Launch};
use crate::sys;

const HSA_PACKET_TYPE_VENDOR_SPECIFIC: u8 = 0;
const HSA_PACKET_TYPE_INVALID: u8 = 1;
const HSA_PACKET_TYPE_KERNEL_DISPATCH: u8 = 2;
const HSA_PACKET_TYPE_BARRIER_AND: u8 = 3;
const HSA_PACKET_TYPE_BARRIER_OR: u8 = 5;
const AMD_AQL_FORMAT_PM4_IB: u8 = 1;
const HSA_AMD_PACKET_TYPE_BARRIER_VALUE: u8 = 2;

/// Any packet, as words. The last is always its completion signal.
type Packet = [u64; 8];

/// The offset of `write_dispatch_id` in `amd_queue_t`, whose own address the driver is not told.
const WRITE_INDEX_OFFSET: u64 = 56;

/// The start of `amd_signal_t`.
#[repr(C)]
struct Signal {
    kind: i64,
    value: AtomicI64,
    event_mailbox_ptr: u64,
    event_id: u32,
    start_ts: AtomicU64,
    end_ts: AtomicU64,
}

pub struct Queue {
    is_stopped: Arc<AtomicBool>,
    thread: JoinHandle<Option<()>>,
}

impl Queue {
    pub fn start(args: &kfd::CreateQueue) -> io::Result<Self> {
        let is_stopped = Arc::new(AtomicBool::new(false));
        let processor = Processor {
            ring: args.ring_base_address,
            ring_size: args.ring_size.into(),
            read_index: args.read_pointer_address,
            write_index: args.write_pointer_address,
            is_stopped: Arc::clone(&is_stopped),
        };
        let builder = thread::Builder::new().name("hip-sim queue".to_owned());
        let thread = builder.spawn(move || processor.run())?;
        Ok(Self { is_stopped, thread })
    }

    /// Abandons any kernel that is running, and returns once the queue's memory is out of use.
    pub fn stop(self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        let _ = self.thread.join();
    }
}

/// One of the runtime's objects, by its GPU address. The runtime keeps it until it is done with.
fn object<'a, T>(address: u64) -> &'a T {
    let pointer = memory::pointer::<T>(address).unwrap_or_else(|| {
        device::stop(format_args!(
            "a queue of the simulated GPU names the address {address:#x}, which is not mapped"
        ))
    });
    // SAFETY: the memory is mapped and aligned, and any bytes are valid for the types used here.
    unsafe { &*pointer }
}

struct Processor {
    ring: u64,
    ring_size: u64,
    read_index: u64,
    write_index: u64,
    is_stopped: Arc<AtomicBool>,
}

/// Here, `None` means that the queue was stopped.
impl Processor {
    fn run(&self) -> Option<()> {
        // A thread inherits how its creator rounds and treats denormals, which `-ffast-math` alone
        // changes. Kernels must not, and the threads that run them inherit it from this one.
        // SAFETY: this is the environment that Rust assumes.
        unsafe { sys::fesetenv(sys::FE_DFL_ENV) };
        let read_index: &AtomicU64 = object(self.read_index);
        let write_index: &AtomicU64 = object(self.write_index);
        loop {
            let index = read_index.load(Ordering::Relaxed);
            let address = self.ring + index * size_of::<Packet>() as u64 % self.ring_size;
            let header: &AtomicU16 = object(address);
            self.wait_until(|| {
                write_index.load(Ordering::Acquire) > index
                    && header.load(Ordering::Acquire) as u8 != HSA_PACKET_TYPE_INVALID
            })?;
            let (packet, start) = (*object::<Packet>(address), device::now());
            self.execute(&packet, address, index)?;
            header.store(HSA_PACKET_TYPE_INVALID.into(), Ordering::Release);
            read_index.store(index + 1, Ordering::Release);
            if packet[7] != 0 {
                complete(object(packet[7]), start);
            }
        }
    }

    fn execute(&self, packet: &Packet, address: u64, index: u64) -> Option<()> {
        let value_of = |signal: u64| object::<Signal>(signal).value.load(Ordering::Acquire);
        let are_zero = || {
            let signals = packet[1..6].iter().filter(|signal| **signal != 0);
            signals.map(|signal| value_of(*signal) == 0)
        };
        let [kind, _, amd_format, ..] = packet[0].to_le_bytes();
        match (kind, amd_format) {
            (HSA_PACKET_TYPE_KERNEL_DISPATCH, _) => dispatch::run(&Launch {
                packet: *object::<DispatchPacket>(address),
                packet_address: address,
                queue_address: self.write_index - WRITE_INDEX_OFFSET,
                dispatch_id: index,
                is_cancelled: &self.is_stopped,
            }),
            (HSA_PACKET_TYPE_BARRIER_AND, _) => self.wait_until(|| are_zero().all(|is| is))?,
            (HSA_PACKET_TYPE_BARRIER_OR, _) => self.wait_until(|| are_zero().any(|is| is))?,
            (HSA_PACKET_TYPE_VENDOR_SPECIFIC, HSA_AMD_PACKET_TYPE_BARRIER_VALUE) => {
                let [_, signal, wanted, mask, condition, ..] = *packet;
                self.wait_until(|| {
                    signal == 0 || holds(condition as u32, value_of(signal) & mask as i64, wanted)
                })?;
            }
            // The runtime sends these to flush caches, of which there are none.
            (HSA_PACKET_TYPE_VENDOR_SPECIFIC, AMD_AQL_FORMAT_PM4_IB) => {}
            _ => device::stop(format_args!(
                "the simulated GPU does not support queue packets with the header {:#x}",
                packet[0] as u32
            )),
        }
        (!self.is_stopped.load(Ordering::Relaxed)).then_some(())
    }

    /// Polls, since ringing a doorbell is a plain store that nothing can wait for. The pauses grow
    /// with the wait, so that a busy queue answers quickly and an idle one costs next to nothing.
    fn wait_until(&self, is_ready: impl Fn() -> bool) -> Option<()> {
        let start = Instant::now();
        while !is_ready() {
            if self.is_stopped.load(Ordering::Relaxed) {
                return None;
            }
            match start.elapsed() {
                waited if waited < Duration::from_micros(50) => thread::yield_now(),
                waited => thread::sleep((waited / 8).min(Duration::from_millis(2))),
            }
        }
        Some(())
    }
}

/// Evaluates an `hsa_signal_condition_t`.
fn holds(condition: u32, value: i64, wanted: u64) -> bool {
    let wanted = wanted as i64;
    match condition {
        0 => value == wanted,
        1 => value != wanted,
        2 => value < wanted,
        _ => value >= wanted,
    }
}

fn complete(signal: &Signal, start: u64) {
    // Once the value has dropped, the runtime may free the signal.
    let event = (signal.event_mailbox_ptr != 0).then_some(signal.event_id);
    signal.start_ts.store(start, Ordering::Relaxed);
    signal.end_ts.store(device::now(), Ordering::Relaxed);
    signal.value.fetch_sub(1, Ordering::AcqRel);
    if let Some(event) = event {
        events::set(event);
    }
}
