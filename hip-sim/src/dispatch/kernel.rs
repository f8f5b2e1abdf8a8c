//! A launch, and the state in which its waves start, as LLVM's "AMDGPU Usage" describes them.

use std::sync::atomic::AtomicBool;

use crate::decode::operand::{EXEC, TTMP0};
use crate::device::{self, memory};
use crate::execute::{self, Registers, Wave};
use crate::gpu::Isa;

/// `hsa_kernel_dispatch_packet_t`. Its grid is counted in threads.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DispatchPacket {
    header: u16,
    setup: u16,
    workgroup_size: [u16; 3],
    reserved: u16,
    grid_size: [u32; 3],
    private_segment_size: u32,
    group_segment_size: u32,
    pub kernel_object: u64,
    kernarg_address: u64,
}

pub struct Launch<'a> {
    pub packet: DispatchPacket,
    pub packet_address: u64,
    pub queue_address: u64,
    pub dispatch_id: u64,
    pub is_cancelled: &'a AtomicBool,
}

/// `kernel_descriptor_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Descriptor {
    group_segment_fixed_size: u32,
    private_segment_fixed_size: u32,
    kernarg_size: u32,
    kernel_code_entry_byte_offset: i64,
    reserved: [u32; 5],
    compute_pgm_rsrc3: u32,
    compute_pgm_rsrc1: u32,
    compute_pgm_rsrc2: u32,
    kernel_code_properties: u16,
    kernarg_preload: u16,
}

const ENABLE_WAVEFRONT_SIZE32: u16 = 1 << 10;
const MAX_BLOCK_SIZE: u64 = 1024;
/// A kernel that has its arguments preloaded starts with this many bytes for firmware that cannot.
const PRELOAD_HEADER_SIZE: u64 = 256;

pub struct Kernel<'a> {
    pub launch: &'a Launch<'a>,
    pub entry: u64,
    pub lanes: usize,
    descriptor: Descriptor,
    isa: Isa,
    /// The first scalar registers of every wave.
    user_sgprs: Vec<u32>,
}

/// The `count` bits of a register from bit `low`.
fn field(register: u32, low: u32, count: u32) -> u32 {
    (register >> low) & ((1 << count) - 1)
}

/// The coordinates of an element of a box, in which x runs fastest.
fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

fn volume(size: [u32; 3]) -> u64 {
    size.iter()
        .fold(1, |volume, side| volume.saturating_mul((*side).into()))
}

impl<'a> Kernel<'a> {
    /// Fails with the reason why hardware would refuse the launch.
    pub fn new(launch: &'a Launch<'a>) -> Result<Self, String> {
        let (packet, isa) = (&launch.packet, device::gpu().isa);
        let descriptor = memory::pointer::<Descriptor>(packet.kernel_object);
        // SAFETY: the memory is mapped, and any bytes are a valid descriptor.
        let descriptor = unsafe { *descriptor.ok_or("its descriptor is not mapped")? };
        let threads = volume(packet.workgroup_size.map(u32::from));
        if !(1..=MAX_BLOCK_SIZE).contains(&threads) {
            return Err(format!("a block cannot have {threads} threads"));
        }
        if packet.group_segment_size > device::max_lds_size(isa) {
            let size = packet.group_segment_size;
            return Err(format!(
                "a block cannot have {size} bytes of LDS (shared memory)"
            ));
        }
        if packet.private_segment_size > device::MAX_STACK_SIZE {
            let size = packet.private_segment_size;
            return Err(format!("a thread cannot have {size} bytes of stack"));
        }
        let is_wave32 = descriptor.kernel_code_properties & ENABLE_WAVEFRONT_SIZE32 != 0;
        let entry_offset = descriptor.kernel_code_entry_byte_offset;
        Ok(Self {
            launch,
            entry: packet.kernel_object.wrapping_add_signed(entry_offset),
            lanes: if is_wave32 && isa >= Isa::Gfx1010 {
                32
            } else {
                64
            },
            user_sgprs: user_sgprs(launch, &descriptor)?,
            descriptor,
            isa,
        })
    }

    pub fn lds_size(&self) -> u32 {
        self.launch.packet.group_segment_size
    }

    /// The MODE register, of which `compute_pgm_rsrc1` has the rounding and denormal fields,
    /// DX10_CLAMP, IEEE and FP16_OVFL.
    pub fn mode(&self) -> u32 {
        let bits = |low, count| field(self.descriptor.compute_pgm_rsrc1, low, count);
        bits(12, 8) | (bits(21, 1) << 8) | (bits(23, 1) << 9) | (bits(26, 1) << 23)
    }

    fn blocks(&self) -> [u32; 3] {
        let packet = &self.launch.packet;
        [0, 1, 2].map(|d| packet.grid_size[d].div_ceil(packet.workgroup_size[d].into()))
    }

    pub fn block_count(&self) -> u64 {
        volume(self.blocks())
    }

    pub fn block_id(&self, index: u64) -> [u32; 3] {
        coordinates(index, self.blocks())
    }

    /// A block at the edge of the grid may be smaller than the others.
    fn block_size(&self, id: [u32; 3]) -> [u32; 3] {
        let (grid, full) = (
            self.launch.packet.grid_size,
            self.launch.packet.workgroup_size,
        );
        [0, 1, 2].map(|d| u32::from(full[d]).min(grid[d] - id[d] * u32::from(full[d])))
    }

    pub fn wave_count(&self, block: [u32; 3]) -> usize {
        (volume(self.block_size(block)) as usize).div_ceil(self.lanes)
    }

    pub fn thread_id(&self, block: [u32; 3], wave: usize, lane: usize) -> [u32; 3] {
        coordinates((wave * self.lanes + lane) as u64, self.block_size(block))
    }

    /// From gfx90a to gfx950, both kinds of vector register come from one file.
    fn has_unified_registers(&self) -> bool {
        (Isa::Gfx90a..=Isa::Gfx950).contains(&self.isa)
    }

    pub fn new_wave(&self) -> Wave {
        let granule = if self.has_unified_registers() || self.lanes == 32 {
            8
        } else {
            4
        };
        let total = granule * (field(self.descriptor.compute_pgm_rsrc1, 0, 6) as u16 + 1);
        let accum_offset = 4 * (field(self.descriptor.compute_pgm_rsrc3, 0, 6) as u16 + 1);
        let (vgprs, agprs) = match self.isa {
            Isa::Gfx908 => (total, total),
            _ if self.has_unified_registers() => {
                (accum_offset.min(total), total.saturating_sub(accum_offset))
            }
            _ => (total, 0),
        };
        let registers = Registers {
            vgprs: vgprs.min(256),
            agprs: agprs.min(256),
        };
        // Stacks are allocated, and compilers spill, in whole words.
        let stack_size = self.launch.packet.private_segment_size.next_multiple_of(4);
        Wave::new(self.lanes, registers, stack_size)
    }

    /// Makes a wave the block's wave number `index`, about to run its first instruction.
    pub fn start(&self, wave: &mut Wave, block: [u32; 3], index: usize) {
        let preloads = self.descriptor.kernarg_preload & 0x7f != 0;
        let header = if preloads { PRELOAD_HEADER_SIZE } else { 0 };
        wave.reset(self.entry.wrapping_add(header), self.mode());
        wave.sgprs[..self.user_sgprs.len()].copy_from_slice(&self.user_sgprs);

        let rsrc2 = self.descriptor.compute_pgm_rsrc2;
        let info =
            self.wave_count(block) as u32 | ((index as u32) << 6) | (u32::from(index == 0) << 31);
        // Each value has a bit that enables it. The last is the wave's offset in scratch memory.
        let system = [
            (7, block[0]),
            (8, block[1]),
            (9, block[2]),
            (10, info),
            (0, 0),
        ];
        let enabled = system.iter().filter(|(bit, _)| field(rsrc2, *bit, 1) == 1);
        for (register, (_, value)) in (field(rsrc2, 1, 5) as u8..).zip(enabled) {
            wave.set_sgpr(register, *value);
        }
        if self.isa >= Isa::Gfx1200 {
            wave.set_sgpr(TTMP0 + 7, block[1] | (block[2] << 16));
            wave.set_sgpr(TTMP0 + 8, (index as u32) << 25);
            wave.set_sgpr(TTMP0 + 9, block[0]);
        }

        let size = self.block_size(block);
        let active = self.lanes.min(volume(size) as usize - index * self.lanes);
        wave.set_pair(EXEC, u64::MAX >> (64 - active));
        let dimensions = (field(rsrc2, 11, 2) as usize + 1).min(3);
        let packs_ids = self.has_unified_registers() || self.isa >= Isa::Gfx1100;
        let mut id = self.thread_id(block, index, 0);
        for lane in 0..active {
            let given = id.iter().take(dimensions).enumerate();
            if packs_ids {
                wave.vgpr_mut(0)[lane] = given.map(|(d, id)| id << (10 * d)).sum();
            } else {
                given.for_each(|(d, id)| wave.vgpr_mut(d as u16)[lane] = *id);
            }
            id = match id {
                [x, y, z] if x + 1 < size[0] => [x + 1, y, z],
                [_, y, z] if y + 1 < size[1] => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
        }
    }
}

fn user_sgprs(launch: &Launch, descriptor: &Descriptor) -> Result<Vec<u32>, &'static str> {
    let packet = &launch.packet;
    let words = |value: u64| vec![value as u32, (value >> 32) as u32];
    let stack_buffer = [
        words(execute::SWIZZLE_ENABLE),
        vec![u32::MAX, execute::ADD_TID_ENABLE],
    ];
    // In the order of their bits in `kernel_code_properties`.
    let offered = [
        stack_buffer.concat(),
        words(launch.packet_address),
        words(launch.queue_address),
        words(packet.kernarg_address),
        words(launch.dispatch_id),
        words(0), // flat_scratch_init
        vec![packet.private_segment_size],
    ];
    let mut sgprs = Vec::new();
    for (bit, values) in offered.into_iter().enumerate() {
        if (descriptor.kernel_code_properties >> bit) & 1 == 1 {
            sgprs.extend(values);
        }
    }
    let (first, count) = (
        descriptor.kernarg_preload >> 7,
        descriptor.kernarg_preload & 0x7f,
    );
    for index in first..first + count {
        let word = memory::pointer::<u32>(packet.kernarg_address + 4 * u64::from(index));
        // SAFETY: the memory is mapped and aligned.
        sgprs.push(unsafe { *word.ok_or("its arguments are not mapped")? });
    }
    Ok(sgprs)
}
