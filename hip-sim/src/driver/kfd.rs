//! The ioctls of `/dev/kfd`, with the names and layouts of Linux's `kfd_ioctl.h`, version 1.11.
//!
//! A struct ends with the last field that the simulator uses.

pub const IOCTL_BASE: u8 = b'K';
pub const VERSION: [u32; 2] = [1, 11];

pub const GET_VERSION: u8 = 0x01;
pub const CREATE_QUEUE: u8 = 0x02;
pub const DESTROY_QUEUE: u8 = 0x03;
pub const SET_MEMORY_POLICY: u8 = 0x04;
pub const GET_CLOCK_COUNTERS: u8 = 0x05;
pub const UPDATE_QUEUE: u8 = 0x07;
pub const CREATE_EVENT: u8 = 0x08;
pub const DESTROY_EVENT: u8 = 0x09;
pub const SET_EVENT: u8 = 0x0a;
pub const RESET_EVENT: u8 = 0x0b;
pub const WAIT_EVENTS: u8 = 0x0c;
pub const SET_SCRATCH_BACKING_VA: u8 = 0x11;
pub const GET_TILE_CONFIG: u8 = 0x12;
pub const SET_TRAP_HANDLER: u8 = 0x13;
pub const GET_PROCESS_APERTURES_NEW: u8 = 0x14;
pub const ACQUIRE_VM: u8 = 0x15;
pub const ALLOC_MEMORY_OF_GPU: u8 = 0x16;
pub const FREE_MEMORY_OF_GPU: u8 = 0x17;
pub const MAP_MEMORY_TO_GPU: u8 = 0x18;
pub const UNMAP_MEMORY_FROM_GPU: u8 = 0x19;
pub const SET_CU_MASK: u8 = 0x1a;
pub const ALLOC_QUEUE_GWS: u8 = 0x1e;
pub const SET_XNACK_MODE: u8 = 0x21;
pub const AVAILABLE_MEMORY: u8 = 0x23;

pub const QUEUE_TYPE_COMPUTE_AQL: u32 = 2;
pub const EVENT_SIGNAL: u32 = 0;
pub const WAIT_RESULT_COMPLETE: u32 = 0;
pub const WAIT_RESULT_TIMEOUT: u32 = 1;
pub const ALLOC_MEM_FLAGS_VRAM: u32 = 1 << 0;
pub const ALLOC_MEM_FLAGS_USERPTR: u32 = 1 << 2;
pub const ALLOC_MEM_FLAGS_WRITABLE: u32 = 1 << 31;

#[repr(C)]
pub struct CreateQueue {
    pub ring_base_address: u64,
    pub write_pointer_address: u64,
    pub read_pointer_address: u64,
    pub doorbell_offset: u64,
    pub ring_size: u32,
    pub gpu_id: u32,
    pub queue_type: u32,
    pub queue_percentage: u32,
    pub queue_priority: u32,
    pub queue_id: u32,
}

#[repr(C)]
pub struct ClockCounters {
    pub gpu_clock_counter: u64,
    pub cpu_clock_counter: u64,
    pub system_clock_counter: u64,
    pub system_clock_freq: u64,
}

#[repr(C)]
pub struct CreateEvent {
    pub event_page_offset: u64,
    pub event_trigger_data: u32,
    pub event_type: u32,
    pub auto_reset: u32,
    pub node_id: u32,
    pub event_id: u32,
    pub event_slot_index: u32,
}

#[repr(C)]
pub struct EventData {
    pub exception_data: [u64; 4],
    pub kfd_event_data_ext: u64,
    pub event_id: u32,
}

#[repr(C)]
pub struct WaitEvents {
    pub events_ptr: *const EventData,
    pub num_events: u32,
    pub wait_for_all: u32,
    pub timeout_ms: u32,
    pub wait_result: u32,
}

#[repr(C)]
pub struct TileConfig {
    pub tile_config_ptr: u64,
    pub macro_tile_config_ptr: u64,
    pub num_tile_configs: u32,
    pub num_macro_tile_configs: u32,
    pub gpu_id: u32,
    pub gb_addr_config: u32,
}

#[repr(C)]
pub struct DeviceApertures {
    pub lds_base: u64,
    pub lds_limit: u64,
    pub scratch_base: u64,
    pub scratch_limit: u64,
    pub gpuvm_base: u64,
    pub gpuvm_limit: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct ProcessApertures {
    pub apertures_ptr: *mut DeviceApertures,
    pub num_of_nodes: u32,
}

#[repr(C)]
pub struct AllocMemory {
    pub va_addr: u64,
    pub size: u64,
    pub handle: u64,
    /// For memory that the program has already, this comes in as its address.
    pub mmap_offset: u64,
    pub gpu_id: u32,
    pub flags: u32,
}

/// The arguments for mapping, and for unmapping too.
#[repr(C)]
pub struct MapMemory {
    pub handle: u64,
    pub device_ids_array_ptr: u64,
    pub n_devices: u32,
    pub n_success: u32,
}
