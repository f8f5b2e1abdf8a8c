//! The files in sysfs that describe the machine to the runtime: node 0 is the CPU, node 1 the GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use super::allocator::{HOST_MEMORY_SIZE, VRAM_SIZE};
use crate::device::{self, COMPUTE_UNITS, MAX_WAVES_PER_UNIT};
use crate::gpu::{Gpu, Isa};

/// The number by which ioctls name the GPU. Any but 0, which stands for a CPU, would do.
pub const GPU_ID: u32 = 4242;

const ROOTS: [&str; 2] = [
    "/sys/devices/virtual/kfd/kfd/topology",
    "/sys/class/kfd/kfd/topology",
];

const HSA_CAP_DOORBELL_TYPE_2_0: u64 = 2 << 12;
const HSA_CAP_SRAM_EDCSUPPORTED: u64 = 1 << 26;
const HSA_HEAPTYPE_SYSTEM: u64 = 0;
/// With private VRAM behind a link from the CPU, `hipMemcpyFromSymbol` crashes.
const HSA_HEAPTYPE_FRAME_BUFFER_PUBLIC: u64 = 1;
const HSA_IOLINKTYPE_PCIEXPRESS: u64 = 2;
/// `HSA_CACHE_TYPE_DATA | HSA_CACHE_TYPE_HSACU`.
const GPU_DATA_CACHE: u64 = 1 | 8;
const FIRST_SIMD_ID: u64 = 0x8000_1000;

pub enum Node {
    File(&'static str),
    /// The name of each entry, and whether it is a folder.
    Folder(BTreeSet<(&'static str, bool)>),
    Missing,
}

/// What is at a path, if the path is the simulator's to answer for.
pub fn look_up(path: &str) -> Option<Node> {
    static FILES: LazyLock<BTreeMap<&str, String>> = LazyLock::new(|| files(device::gpu()));

    // By this file, `rocminfo` decides whether the driver is loaded.
    if path == "/sys/module/amdgpu/initstate" {
        return Some(Node::File("live\n"));
    }
    let inner = ROOTS.iter().find_map(|root| path.strip_prefix(root))?;
    let inner = inner.trim_end_matches('/');
    if let Some(content) = FILES.get(inner) {
        return Some(Node::File(content));
    }
    let below = FILES
        .keys()
        .filter_map(|file| file.strip_prefix(inner)?.strip_prefix('/'));
    let entries: BTreeSet<_> = below
        .map(|rest| {
            rest.split_once('/')
                .map_or((rest, false), |(name, _)| (name, true))
        })
        .collect();
    Some(if entries.is_empty() {
        Node::Missing
    } else {
        Node::Folder(entries)
    })
}

fn properties(pairs: &[(&str, u64)]) -> String {
    let lines = pairs.iter().map(|(key, value)| format!("{key} {value}\n"));
    lines.collect()
}

fn files(gpu: &Gpu) -> BTreeMap<&'static str, String> {
    let memory = |heap_type, size| {
        properties(&[
            ("heap_type", heap_type),
            ("size_in_bytes", size),
            ("width", 256),
            ("mem_clk_max", 1000),
        ])
    };
    let link = |from, to| {
        properties(&[
            ("type", HSA_IOLINKTYPE_PCIEXPRESS),
            ("node_from", from),
            ("node_to", to),
            ("weight", 20),
            ("flags", 1),
        ])
    };
    let platform = [("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)];
    let cache = [
        ("processor_id_low", FIRST_SIMD_ID),
        ("level", 1),
        ("size", 16),
        ("type", GPU_DATA_CACHE),
        ("cache_line_size", 64),
    ];
    let host_memory = memory(HSA_HEAPTYPE_SYSTEM, HOST_MEMORY_SIZE);
    let vram = memory(HSA_HEAPTYPE_FRAME_BUFFER_PUBLIC, VRAM_SIZE);
    BTreeMap::from([
        ("/generation_id", "1\n".to_owned()),
        ("/system_properties", properties(&platform)),
        ("/nodes/0/gpu_id", "0\n".to_owned()),
        ("/nodes/0/properties", cpu_properties()),
        ("/nodes/0/mem_banks/0/properties", host_memory),
        ("/nodes/0/io_links/0/properties", link(0, 1)),
        ("/nodes/1/gpu_id", format!("{GPU_ID}\n")),
        ("/nodes/1/properties", gpu_properties(gpu)),
        ("/nodes/1/mem_banks/0/properties", vram),
        ("/nodes/1/caches/0/properties", properties(&cache)),
        ("/nodes/1/io_links/0/properties", link(1, 0)),
    ])
}

fn cpu_properties() -> String {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    properties(&[
        ("cpu_cores_count", cores as u64),
        ("simd_count", 0),
        ("mem_banks_count", 1),
        ("caches_count", 0),
        ("io_links_count", 1),
        ("cpu_core_id_base", 0),
        ("drm_render_minor", 0),
        ("max_engine_clk_ccompute", 2000),
    ])
}

/// The driver's number for a processor: 90010 for gfx90a, whose last two digits are hexadecimal.
fn gfx_target_version(processor: &str) -> u64 {
    let (major, rest) = processor[3..].split_at(processor.len() - 5);
    let rest = u64::from_str_radix(rest, 16).unwrap_or_default();
    major.parse::<u64>().unwrap_or_default() * 10000 + rest / 16 * 100 + rest % 16
}

fn gpu_properties(gpu: &Gpu) -> String {
    let (wave_size, simds_per_unit) = if gpu.isa < Isa::Gfx1010 {
        (64, 4)
    } else {
        (32, 2)
    };
    let sramecc = u64::from(gpu.sramecc == Some(true)) * HSA_CAP_SRAM_EDCSUPPORTED;
    let (units, waves) = (u64::from(COMPUTE_UNITS), u64::from(MAX_WAVES_PER_UNIT));
    properties(&[
        ("gfx_target_version", gfx_target_version(gpu.processor)),
        ("vendor_id", 0x1002),
        ("device_id", gpu.pci_id.into()),
        ("location_id", 0x300),
        ("drm_render_minor", 128),
        ("capability", HSA_CAP_DOORBELL_TYPE_2_0 | sramecc),
        ("fw_version", 1000),
        ("cpu_cores_count", 0),
        ("mem_banks_count", 1),
        ("caches_count", 1),
        ("io_links_count", 1),
        ("wave_front_size", wave_size),
        ("simd_id_base", FIRST_SIMD_ID),
        ("simd_count", units * simds_per_unit),
        ("simd_per_cu", simds_per_unit),
        ("max_waves_per_simd", waves / simds_per_unit),
        ("max_slots_scratch_cu", waves),
        ("array_count", 1),
        ("simd_arrays_per_engine", 1),
        ("cu_per_simd_array", units),
        ("num_xcc", 1),
        (
            "lds_size_in_kb",
            (device::max_lds_size(gpu.isa) / 1024).into(),
        ),
        ("local_mem_size", 0),
        ("num_gws", 64),
        ("num_sdma_engines", 0),
        ("num_cp_queues", 8),
        ("max_engine_clk_fcompute", 1000),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_numbered_as_the_driver_does() {
        let versions = ["gfx90a", "gfx942", "gfx1151"].map(gfx_target_version);
        assert_eq!(versions, [90010, 90402, 110501]);
    }
}
