//! From each lane's address to a pointer in the host, or to the fault that the access causes.

use std::mem::MaybeUninit;

use crate::decode::memory::{Address, Buffer};
use crate::decode::operand::Vgpr;
use crate::device;
use crate::device::memory::{LDS_APERTURE, PRIVATE_APERTURE, Region};
use crate::execute::action::Stop;
use crate::execute::block::Block;
use crate::execute::fault::{Access, Cause, Intent};
use crate::execute::value::{Type, Uniform};
use crate::execute::wave::{Wave, lanes_of};
use crate::gpu::Isa;

/// The bits of a buffer's descriptor that mark it as the stack, which only that one has.
pub const SWIZZLE_ENABLE: u64 = 1 << 63;
pub const ADD_TID_ENABLE: u32 = 1 << 23;

/// Where in the host each lane's access lies.
pub struct Places {
    /// The lanes that have a place: the active ones, less any beyond the end of a buffer.
    lanes: u64,
    pointers: [MaybeUninit<*mut u8>; 64],
}

impl Places {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            lanes: 0,
            pointers: [const { MaybeUninit::uninit() }; 64],
        }
    }

    pub fn lanes(&self) -> u64 {
        self.lanes
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, *mut u8)> {
        // SAFETY: a lane enters `lanes` only once its pointer is set.
        lanes_of(self.lanes).map(|lane| (lane, unsafe { self.pointers[lane].assume_init() }))
    }

    #[inline(always)]
    fn fill(
        &mut self,
        lanes: u64,
        mut pointer: impl FnMut(usize) -> Result<*mut u8, Cause>,
    ) -> Result<(), Stop> {
        for lane in lanes_of(lanes) {
            self.pointers[lane].write(pointer(lane).map_err(|cause| Stop::fault_in(lane, cause))?);
        }
        self.lanes |= lanes;
        Ok(())
    }
}

/// One access of an instruction, for all lanes.
#[derive(Clone, Copy)]
pub struct Request {
    pub address: Address,
    pub offset: i32,
    pub size: u32,
    pub intent: Intent,
}

/// A register, or zeros for an address that has none.
fn lanes_or_zeros(wave: &Wave, register: Option<Vgpr>) -> &[u32; 64] {
    register.map_or(&[0; 64], |register| wave.vgpr(register))
}

impl Request {
    pub fn locate(&self, wave: &mut Wave, block: &mut Block, to: &mut Places) -> Result<(), Stop> {
        let (exec, offset, stacks) = (wave.exec(), self.offset, wave.stacks());
        let wave = &*wave;
        let whole = |register: Vgpr| {
            let (low, high) = (wave.vgpr(register), wave.vgpr(register + 1));
            move |lane: usize| {
                let address = u64::from(low[lane]) | (u64::from(high[lane]) << 32);
                address.wrapping_add_signed(offset.into())
            }
        };
        match self.address {
            Address::Global { lane, base: None } => self.in_global(block, exec, whole(lane), to),
            Address::Global {
                lane,
                base: Some(base),
            } => {
                let base = wave.pair(base).wrapping_add_signed(offset.into());
                let lanes = wave.vgpr(lane);
                self.in_global(
                    block,
                    exec,
                    |lane| base.wrapping_add(lanes[lane].into()),
                    to,
                )
            }
            Address::Lds(lane) => {
                let lanes = wave.vgpr(lane);
                self.in_lds(
                    block,
                    exec,
                    |lane| lanes[lane].wrapping_add_signed(offset),
                    to,
                )
            }
            Address::Scratch { lane, base } => {
                let base = base
                    .map_or(0, |base| wave.sgpr(base))
                    .wrapping_add_signed(offset);
                let lanes = lanes_or_zeros(wave, lane);
                self.in_stack(
                    (wave, stacks),
                    exec,
                    |lane| base.wrapping_add(lanes[lane]),
                    to,
                )
            }
            Address::Flat(register) => {
                let address = whole(register);
                let within = |aperture: u64| {
                    let is_within = |lane: &usize| address(*lane) >> 32 == aperture >> 32;
                    (0..wave.lanes)
                        .filter(is_within)
                        .fold(0, |set, lane| set | (1 << lane))
                        & exec
                };
                let (lds, stack) = (within(LDS_APERTURE), within(PRIVATE_APERTURE));
                self.in_lds(block, lds, |lane| address(lane) as u32, to)?;
                self.in_stack((wave, stacks), stack, |lane| address(lane) as u32, to)?;
                self.in_global(block, exec & !lds & !stack, address, to)
            }
            Address::Buffer(buffer) => self.in_buffer(buffer, (wave, stacks), block, to),
        }
    }

    fn at(&self, address: impl Into<u64>) -> Access {
        Access {
            intent: self.intent,
            address: address.into(),
            size: self.size,
        }
    }

    #[inline(always)]
    fn in_global(
        &self,
        block: &mut Block,
        lanes: u64,
        address: impl Fn(usize) -> u64,
        to: &mut Places,
    ) -> Result<(), Stop> {
        let mut region = Region::default();
        to.fill(lanes, |lane| {
            let address = address(lane);
            if !region.holds(address, self.size.into()) {
                region = enter(block, self.at(address))?;
            }
            Ok(region.pointer(address))
        })
    }

    #[inline(always)]
    fn in_lds(
        &self,
        block: &mut Block,
        lanes: u64,
        address: impl Fn(usize) -> u32,
        to: &mut Places,
    ) -> Result<(), Stop> {
        block.traffic.has_written |= self.intent == Intent::Write && lanes != 0;
        let (start, size) = block.lds();
        let end = self.end_within(size);
        to.fill(lanes, |lane| match address(lane) {
            address if address < end => Ok(start.wrapping_add(address as usize)),
            address => Err(Cause::LdsOverrun(self.at(address), size)),
        })
    }

    #[inline(always)]
    fn in_stack(
        &self,
        (wave, (start, stride)): (&Wave, (*mut u8, usize)),
        lanes: u64,
        address: impl Fn(usize) -> u32,
        to: &mut Places,
    ) -> Result<(), Stop> {
        let size = wave.stack_size();
        let end = self.end_within(size);
        to.fill(lanes, |lane| match address(lane) {
            address if address < end => Ok(start.wrapping_add(lane * stride + address as usize)),
            address => Err(Cause::StackOverrun(self.at(address), size)),
        })
    }

    /// The first address at which the access no longer fits into `size` bytes. A read only has to
    /// start within them, since compilers widen reads up to their alignment.
    fn end_within(&self, size: u32) -> u32 {
        match self.intent {
            Intent::Read => (size.next_multiple_of(16) + 1)
                .saturating_sub(self.size)
                .min(size),
            _ => (size + 1).saturating_sub(self.size),
        }
    }

    fn in_buffer(
        &self,
        buffer: Buffer,
        (wave, stacks): (&Wave, (*mut u8, usize)),
        block: &mut Block,
        to: &mut Places,
    ) -> Result<(), Stop> {
        let first_words = wave.pair(buffer.descriptor);
        let [records, flags] = [2, 3].map(|word| wave.sgpr(buffer.descriptor + word));
        let (base, layout) = (first_words & ((1 << 48) - 1), first_words >> 48 << 48);
        let wave_offset = Uniform::new(buffer.wave_offset, Type::B32);
        let wave_offset = wave_offset.map_or(0, |offset| offset.read(wave) as u32);
        let lanes = lanes_or_zeros(wave, buffer.lane_offset);
        let offset = |lane: usize| lanes[lane].wrapping_add_signed(self.offset);
        match (buffer.index, layout, flags & ADD_TID_ENABLE) {
            // Until gfx942 and gfx11 the stack is a buffer, whose scalar offsets count all lanes.
            (None, SWIZZLE_ENABLE, ADD_TID_ENABLE) => {
                let start = (base as u32).wrapping_add(wave_offset) / wave.lanes as u32;
                self.in_stack(
                    (wave, stacks),
                    wave.exec(),
                    |l| start.wrapping_add(offset(l)),
                    to,
                )
            }
            (None, 0, 0) if !is_raw(flags) => Err(Stop::unsupported(
                "a buffer whose descriptor's last word is not that of a raw buffer on this GPU",
            )),
            (None, 0, 0) => {
                let within = |more: u32| {
                    let end =
                        |lane| u64::from(offset(lane)) + u64::from(more) + u64::from(self.size);
                    let inside = lanes_of(wave.exec()).filter(|lane| end(*lane) <= records.into());
                    inside.fold(0, |set, lane| set | (1 << lane))
                };
                // AMD's manuals and LLVM's disagree on whether the range check sees this offset.
                if within(wave_offset) != within(0) {
                    return Err(Stop::unsupported(
                        "a scalar offset beyond the end of a buffer",
                    ));
                }
                let start = base + u64::from(wave_offset);
                self.in_global(block, within(0), |lane| start + u64::from(offset(lane)), to)
            }
            _ => Err(Stop::unsupported("structured and swizzled buffers")),
        }
    }
}

/// Whether the last word of a descriptor has the range checked in bytes. The value differs between
/// generations, and with another generation's, hardware finds every access out of range.
fn is_raw(flags: u32) -> bool {
    const DATA_FORMAT: u32 = 0xf << 15;
    const OOB_SELECT_RAW: u32 = 3 << 28;
    match device::gpu().isa < Isa::Gfx1010 {
        true => flags & DATA_FORMAT != 0,
        false => flags & OOB_SELECT_RAW == OOB_SELECT_RAW,
    }
}

/// The region for an access to global memory, with that use of it noted.
#[inline(never)]
fn enter(block: &mut Block, access: Access) -> Result<Region, Cause> {
    let region = block.tlb.find(access.address, access.size.into());
    let region = region.ok_or(Cause::Unmapped(access))?;
    if access.intent != Intent::Read && !region.is_writable {
        return Err(Cause::ReadOnly(access));
    }
    if access.intent == Intent::Write {
        (block.traffic.has_written, block.has_pending_stores) = (true, true);
    } else if region.is_vram {
        block.traffic.has_read_vram = true;
    } else {
        block.traffic.has_read_host = true;
    }
    Ok(region)
}
