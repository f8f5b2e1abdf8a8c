//! Reading a constructor's x86-64 code for what it passes to the HIP runtime.
//!
//! No table says which bundle a kernel is registered with: only the constructors' calls do. Their
//! arguments are constants loaded just before each call, so following constants through registers
//! is enough, and needs no symbols but the imports, which stripping leaves. Nothing is executed.

use std::collections::{BTreeSet, HashMap, HashSet};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use object::elf;

use super::image::{Image, Place, Relocation};

/// Clang's constructors call one level down. C++ initialisers add two more.
const MOST_CALL_DEPTH: usize = 3;

/// A procedure linkage table's entry jumps within this many instructions.
const MOST_STUB_INSTRUCTIONS: usize = 3;

/// A function of the HIP runtime.
#[derive(Clone, Copy, Debug)]
pub enum Runtime {
    /// Takes a wrapper first, and gives a handle.
    RegisterFatBinary,
    /// Takes a kernel's name third.
    RegisterFunction,
}

impl Runtime {
    /// The function of this name.
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"__hipRegisterFatBinary" => Some(Self::RegisterFatBinary),
            b"__hipRegisterFunction" => Some(Self::RegisterFunction),
            _ => None,
        }
    }
}

/// What one constructor does.
#[derive(Debug, Default)]
pub struct Trace<'a> {
    /// The wrappers that it registers.
    pub wrappers: BTreeSet<Place<'a>>,
    /// Where it keeps the handle that it gets for them.
    pub handle: Option<Place<'a>>,
    /// The names of the kernels that it registers. `None` is one that is not a constant.
    pub kernels: Vec<Option<Place<'a>>>,
    /// Every place that it mentions.
    pub mentions: BTreeSet<Place<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Value<'a> {
    Pointer(Place<'a>),
    Handle,
}

/// One way through the code, with what is known to be in the sixteen general registers.
#[derive(Clone, Copy, Default)]
struct Path<'a> {
    address: u64,
    depth: usize,
    registers: [Option<Value<'a>>; 16],
}

impl<'a> Path<'a> {
    fn get(&self, register: Register) -> Option<Value<'a>> {
        let register = register.full_register();
        register
            .is_gpr64()
            .then(|| self.registers[register.number()])?
    }

    fn pointer(&self, register: Register) -> Option<Place<'a>> {
        match self.get(register)? {
            Value::Pointer(place) => Some(place),
            Value::Handle => None,
        }
    }

    fn set(&mut self, register: Register, value: Option<Value<'a>>) {
        let register = register.full_register();
        if register.is_gpr64() {
            self.registers[register.number()] = value;
        }
    }

    fn forget_what_a_call_overwrites(&mut self) {
        use Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
        for register in [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11] {
            self.set(register, None);
        }
    }
}

/// Reads the constructors of one file.
#[derive(Debug)]
pub struct Tracer<'i, 'a> {
    image: &'i Image<'a>,
    /// The runtime's functions, where the file defines them itself.
    defined: HashMap<Place<'a>, Runtime>,
    instructions_left: usize,
}

impl<'i, 'a> Tracer<'i, 'a> {
    /// A tracer that reads at most as many instructions as the file has bytes.
    pub fn new(image: &'i Image<'a>, defined: HashMap<Place<'a>, Runtime>) -> Self {
        Self {
            image,
            defined,
            instructions_left: image.elf.bytes.len(),
        }
    }

    /// Follows every branch from `address`. Gives `None` once the file has used up its allowance.
    pub fn trace(&mut self, address: u64) -> Option<Trace<'a>> {
        let mut trace = Trace::default();
        let mut seen = HashSet::new();
        let mut paths = vec![Path {
            address,
            ..Path::default()
        }];
        while let Some(mut path) = paths.pop() {
            let Some(instruction) = self.decode(path.address) else {
                continue;
            };
            if seen.insert(path.address) {
                self.instructions_left = self.instructions_left.checked_sub(1)?;
                path.address = instruction.next_ip();
                self.step(&instruction, path, &mut paths, &mut trace);
            }
        }
        Some(trace)
    }

    /// Pushes the paths that go on from `instruction`, the one to take first last.
    fn step(
        &self,
        instruction: &Instruction,
        mut path: Path<'a>,
        paths: &mut Vec<Path<'a>>,
        trace: &mut Trace<'a>,
    ) {
        let flow = instruction.flow_control();
        if flow == FlowControl::Next {
            self.move_values(instruction, &mut path, trace);
            return paths.push(path);
        }
        let is_call = matches!(flow, FlowControl::Call | FlowControl::IndirectCall);
        let target = self.branch_target(instruction, &path);
        let callee = target.and_then(|target| self.runtime_function(target));
        match (callee, target) {
            (Some(Runtime::RegisterFatBinary), _) => {
                trace.wrappers.extend(path.pointer(Register::RDI));
            }
            (Some(Runtime::RegisterFunction), _) => trace.kernels.push(path.pointer(Register::RDX)),
            (None, Some(Place::Address(address))) => {
                let depth = path.depth + usize::from(is_call);
                let branch = Path {
                    address,
                    depth,
                    ..path
                };
                paths.extend((depth <= MOST_CALL_DEPTH).then_some(branch));
            }
            (None, _) => {}
        }
        if is_call {
            path.forget_what_a_call_overwrites();
            let gives_handle = matches!(callee, Some(Runtime::RegisterFatBinary));
            path.set(Register::RAX, gives_handle.then_some(Value::Handle));
        }
        if is_call || flow == FlowControl::ConditionalBranch {
            paths.push(path);
        }
    }

    fn move_values(&self, instruction: &Instruction, path: &mut Path<'a>, trace: &mut Trace<'a>) {
        let constant = match (instruction.mnemonic(), instruction.op1_kind()) {
            (Mnemonic::Lea, _) => self.memory(instruction),
            (_, OpKind::Memory) => self.loaded(instruction),
            (_, OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64) => {
                let in_file = Place::Address(instruction.immediate(1));
                Some(self.relocated(instruction).unwrap_or(in_file))
            }
            _ => None,
        };
        trace.mentions.extend(constant);
        let source = match instruction.op1_kind() {
            OpKind::Register => path.get(instruction.op1_register()),
            _ => constant.map(Value::Pointer),
        };
        match (instruction.mnemonic(), instruction.op0_kind()) {
            (Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Push, _) => {}
            (Mnemonic::Mov | Mnemonic::Lea, OpKind::Register) => {
                path.set(instruction.op0_register(), source);
            }
            (Mnemonic::Mov, OpKind::Memory) if source == Some(Value::Handle) => {
                let through_register = || path.pointer(instruction.memory_base());
                let slot = self.memory(instruction).or_else(through_register);
                trace.handle = trace.handle.or(slot);
            }
            (_, OpKind::Register) => path.set(instruction.op0_register(), None),
            _ => {}
        }
    }

    fn branch_target(&self, instruction: &Instruction, path: &Path<'a>) -> Option<Place<'a>> {
        match instruction.op0_kind() {
            OpKind::NearBranch64 => {
                let in_file = Place::Address(instruction.near_branch_target());
                Some(self.relocated(instruction).unwrap_or(in_file))
            }
            OpKind::Memory => self.loaded(instruction),
            OpKind::Register => path.pointer(instruction.op0_register()),
            _ => None,
        }
    }

    /// The runtime function that a call to `target` arrives at, directly or through a stub.
    fn runtime_function(&self, target: Place<'a>) -> Option<Runtime> {
        let known = |place| match place {
            Place::Import(name) => Runtime::named(name),
            Place::Address(_) => self.defined.get(&place).copied(),
        };
        known(target).or_else(|| known(self.stub_target(target)?))
    }

    fn stub_target(&self, stub: Place<'a>) -> Option<Place<'a>> {
        let Place::Address(mut address) = stub else {
            return None;
        };
        for _ in 0..MOST_STUB_INSTRUCTIONS {
            let instruction = self.decode(address)?;
            match instruction.mnemonic() {
                Mnemonic::Jmp => return self.loaded(&instruction),
                Mnemonic::Endbr64 | Mnemonic::Mov => address = instruction.next_ip(),
                _ => break,
            }
        }
        None
    }

    /// The place of a memory operand that depends on no register but the instruction pointer.
    fn memory(&self, instruction: &Instruction) -> Option<Place<'a>> {
        let in_file = || Place::Address(instruction.ip_rel_memory_address());
        let is_constant = instruction.is_ip_rel_memory_operand();
        is_constant.then(|| self.relocated(instruction).unwrap_or_else(in_file))
    }

    /// The pointer that such an operand holds.
    fn loaded(&self, instruction: &Instruction) -> Option<Place<'a>> {
        use elf::{R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX};
        // An object has no global offset table yet.
        if let Some((_, relocation)) = self.relocation_in(instruction) {
            if let R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX = relocation.kind
            {
                return Some(relocation.symbol);
            }
        }
        match self.memory(instruction)? {
            Place::Address(address) => self.image.pointer_at(address),
            Place::Import(_) => None,
        }
    }

    /// The place that a linker will put into the instruction.
    fn relocated(&self, instruction: &Instruction) -> Option<Place<'a>> {
        let (field, relocation) = self.relocation_in(instruction)?;
        let to_next_instruction = match relocation.kind {
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => instruction.next_ip() - field,
            _ => 0,
        };
        let symbol = relocation.symbol;
        Some(symbol.plus(relocation.addend).plus(to_next_instruction))
    }

    fn relocation_in(&self, instruction: &Instruction) -> Option<(u64, Relocation<'a>)> {
        let (&field, &relocation) = self.image.relocations.range(instruction.ip()..).next()?;
        (field < instruction.next_ip()).then_some((field, relocation))
    }

    fn decode(&self, address: u64) -> Option<Instruction> {
        let bytes = self.image.bytes_at(address)?;
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }
}
