//! The memory that the driver hands out.
//!
//! All of it lies in one sparse file in memory, which also stands for the device files. So the
//! runtime's own `mmap` calls work as they are, and a page costs nothing until it is touched.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use crate::device::memory::{self, Region};
use crate::sys;

pub const VRAM_SIZE: u64 = 16 << 30;
pub const HOST_MEMORY_SIZE: u64 = 64 << 30;

/// Allocations lie in the file's first bytes. Twice the memory leaves room for fragmentation.
const ARENA_SIZE: u64 = 2 * (VRAM_SIZE + HOST_MEMORY_SIZE);
/// The doorbells and the page of events follow. Runtime 5.2 crashes if they are below 4 GiB.
pub const DOORBELLS_OFFSET: u64 = ARENA_SIZE;
pub const EVENTS_OFFSET: u64 = DOORBELLS_OFFSET + (1 << 20);
const FILE_SIZE: u64 = EVENTS_OFFSET + (1 << 20);

/// The largest page size of a host.
const ALIGNMENT: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    Vram,
    /// Memory of the host that the driver allocates.
    Host,
    /// Memory that the program has already, at this address.
    User(usize),
}

struct Allocation {
    region: Region,
    /// Where it lies in the file, unless it is the program's own.
    offset: Option<u64>,
}

pub struct Allocator {
    /// Where the file is mapped for the GPU's use.
    base: usize,
    by_handle: HashMap<u64, Allocation>,
    next_handle: u64,
    /// The start and end of each range of the file that is in use.
    used: BTreeMap<u64, u64>,
    /// Where the search for a free range starts.
    cursor: u64,
    vram_in_use: u64,
}

impl Allocator {
    /// Takes an empty file.
    pub fn new(file: &File) -> io::Result<Self> {
        file.set_len(FILE_SIZE)?;
        let size = ARENA_SIZE as usize;
        let protection = sys::PROT_READ | sys::PROT_WRITE;
        let flags = sys::MAP_SHARED | sys::MAP_NORESERVE;
        // SAFETY: this makes a new mapping, which is never unmapped.
        let base = unsafe {
            let base = sys::mmap(
                std::ptr::null_mut(),
                size,
                protection,
                flags,
                file.as_raw_fd(),
                0,
            );
            if base as isize == -1 {
                return Err(io::Error::last_os_error());
            }
            // A core dump would otherwise allocate every page.
            sys::madvise(base, size, sys::MADV_DONTDUMP);
            base as usize
        };
        Ok(Self {
            base,
            by_handle: HashMap::new(),
            next_handle: 1,
            used: BTreeMap::new(),
            cursor: ALIGNMENT,
            vram_in_use: 0,
        })
    }

    pub fn free_vram(&self) -> u64 {
        VRAM_SIZE - self.vram_in_use
    }

    /// Returns the allocation's handle and its offset in the file, unless memory has run out.
    pub fn allocate(
        &mut self,
        address: u64,
        size: u64,
        backing: Backing,
        is_writable: bool,
    ) -> Option<(u64, Option<u64>)> {
        let (host_address, offset) = match backing {
            Backing::User(host_address) => (host_address, None),
            Backing::Vram if size > self.free_vram() => return None,
            Backing::Vram | Backing::Host => {
                let offset = self.reserve(size.checked_next_multiple_of(ALIGNMENT)?)?;
                (self.base + offset as usize, Some(offset))
            }
        };
        let is_vram = backing == Backing::Vram;
        self.vram_in_use += if is_vram { size } else { 0 };
        let region = Region {
            address,
            size,
            host_address,
            is_writable,
            is_vram,
        };
        let handle = self.next_handle;
        self.next_handle += 1;
        self.by_handle.insert(handle, Allocation { region, offset });
        Some((handle, offset))
    }

    fn reserve(&mut self, size: u64) -> Option<u64> {
        let first_gap = |mut start: u64| {
            for (&next, &end) in self.used.range(start..) {
                if next - start >= size {
                    break;
                }
                start = end;
            }
            (ARENA_SIZE - start >= size).then_some(start)
        };
        let start = first_gap(self.cursor).or_else(|| first_gap(ALIGNMENT))?;
        self.cursor = start + size;
        self.used.insert(start, self.cursor);
        Some(start)
    }

    pub fn region(&self, handle: u64) -> Option<Region> {
        Some(self.by_handle.get(&handle)?.region)
    }

    pub fn free(&mut self, handle: u64) -> Option<()> {
        let Allocation { region, offset } = self.by_handle.remove(&handle)?;
        memory::unmap(region.address);
        self.vram_in_use -= if region.is_vram { region.size } else { 0 };
        if let Some((start, end)) = offset.and_then(|offset| self.used.remove_entry(&offset)) {
            // SAFETY: the range is part of our mapping. This returns its pages to the system.
            unsafe {
                sys::madvise(
                    region.host_address as _,
                    (end - start) as _,
                    sys::MADV_REMOVE,
                )
            };
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vram_runs_out_and_what_is_freed_serves_again() {
        let mut allocator = Allocator::new(&sys::memory_file().unwrap()).unwrap();
        let mut allocate = |size| allocator.allocate(1 << 40, size, Backing::Vram, true);
        let (_, kept) = allocate(1).unwrap();
        assert_eq!(allocate(VRAM_SIZE), None);
        for _ in 0..3 * ARENA_SIZE / VRAM_SIZE {
            let large = allocator.allocate(1 << 41, VRAM_SIZE - 1, Backing::Vram, true);
            let (handle, offset) = large.unwrap();
            assert!(offset > kept);
            assert_eq!(allocator.free_vram(), 0);
            allocator.free(handle).unwrap();
        }
    }
}
