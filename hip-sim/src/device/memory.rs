//! The GPU's page table: which of its addresses are mapped, and where they lie in the host.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::{lock, pageable};

/// Where LDS appears in the flat address space.
pub const LDS_APERTURE: u64 = 1 << 48;
/// Where each thread's stack appears in the flat address space.
pub const PRIVATE_APERTURE: u64 = 2 << 48;
/// The offset of an aperture's last byte.
pub const APERTURE_LIMIT: u64 = u32::MAX as u64;

/// A range of GPU addresses that is mapped to one range of the host's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    pub address: u64,
    pub size: u64,
    pub host_address: usize,
    pub is_writable: bool,
    /// Whether it is the GPU's own memory, and not the host's.
    pub is_vram: bool,
}

impl Region {
    #[inline]
    pub fn holds(&self, address: u64, size: u64) -> bool {
        let offset = address.wrapping_sub(self.address);
        offset < self.size && size <= self.size - offset
    }

    #[inline]
    pub fn pointer(&self, address: u64) -> *mut u8 {
        (self.host_address as u64).wrapping_add(address.wrapping_sub(self.address)) as *mut u8
    }
}

static REGIONS: Mutex<BTreeMap<u64, Region>> = Mutex::new(BTreeMap::new());

/// How often a region has been unmapped, by which a [`Tlb`] knows that it is out of date.
static UNMAPPINGS: AtomicU64 = AtomicU64::new(0);

static REACHES_PAGEABLE: AtomicBool = AtomicBool::new(false);

/// Lets kernels use any memory of the process, as XNACK does. The runtime then relies on that for
/// its own copies.
pub fn reach_pageable_memory() {
    REACHES_PAGEABLE.store(true, Ordering::Relaxed);
}

pub fn map(region: Region) {
    lock(&REGIONS).insert(region.address, region);
    if REACHES_PAGEABLE.load(Ordering::Relaxed) {
        // These addresses may have been pageable memory, whose unmapping the driver does not see.
        UNMAPPINGS.fetch_add(1, Ordering::Release);
    }
}

pub fn unmap(address: u64) {
    if lock(&REGIONS).remove(&address).is_some() {
        UNMAPPINGS.fetch_add(1, Ordering::Release);
    }
}

/// The region that holds all of these bytes.
pub fn find(address: u64, size: u64) -> Option<Region> {
    let below = lock(&REGIONS)
        .range(..=address)
        .next_back()
        .map(|(_, r)| *r);
    below.filter(|region| region.holds(address, size))
}

/// Memory of the host that is mapped can be reached by the host's address too, as with Linux's
/// shared virtual memory. Runtime 7 relies on that for `__managed__` variables.
#[cold]
fn find_pinned(address: u64, size: u64) -> Option<Region> {
    let regions = lock(&REGIONS);
    let in_host = regions.values().filter(|region| !region.is_vram);
    let mut aliases = in_host.map(|region| Region {
        address: region.host_address as u64,
        ..*region
    });
    aliases.find(|alias| alias.holds(address, size))
}

#[cold]
fn find_pageable(address: u64, size: u64) -> Option<Region> {
    if !REACHES_PAGEABLE.load(Ordering::Relaxed) {
        return None;
    }
    let (range, is_writable) = pageable::find(address)?;
    let region = Region {
        address: range.start,
        size: range.end - range.start,
        host_address: range.start as usize,
        is_writable,
        is_vram: false,
    };
    region.holds(address, size).then_some(region)
}

/// The host's pointer to a `T` at a GPU address.
pub fn pointer<T>(address: u64) -> Option<*mut T> {
    let region = find(address, size_of::<T>() as u64)?;
    let pointer = region.pointer(address).cast::<T>();
    pointer.is_aligned().then_some(pointer)
}

/// The regions that were used last, so that most accesses take no lock.
#[derive(Default)]
pub struct Tlb {
    regions: [Region; 16],
    next: usize,
    unmappings: u64,
}

impl Tlb {
    #[inline]
    pub fn find(&mut self, address: u64, size: u64) -> Option<Region> {
        let unmappings = UNMAPPINGS.load(Ordering::Acquire);
        if unmappings != self.unmappings {
            *self = Self::default();
            self.unmappings = unmappings;
        }
        if let Some(region) = self.regions.iter().find(|r| r.holds(address, size)) {
            return Some(*region);
        }
        let region = find(address, size)
            .or_else(|| find_pinned(address, size))
            .or_else(|| find_pageable(address, size))?;
        self.regions[self.next] = region;
        self.next = (self.next + 1) % self.regions.len();
        Some(region)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_accesses_to_mapped_regions_are_found() {
        let region = Region {
            address: 0x5000,
            size: 0x1000,
            host_address: 0x9000,
            ..Region::default()
        };
        let mut tlb = Tlb::default();
        map(region);
        assert_eq!(tlb.find(0x5ffc, 4), Some(region));
        assert_eq!(region.pointer(0x5ffc) as usize, 0x9ffc);
        for (address, size) in [(0x4fff, 1), (0x5ffd, 4), (0x6000, 1), (0, 1), (u64::MAX, 4)] {
            assert_eq!(tlb.find(address, size), None);
        }
        let by_host_address = tlb.find(0x9ffc, 4).map(|alias| alias.pointer(0x9ffc));
        assert_eq!(by_host_address, Some(region.pointer(0x5ffc)));
        unmap(region.address);
        assert_eq!(tlb.find(0x9ffc, 4), None);
        assert_eq!(tlb.find(0x5ffc, 4), None);
    }
}
