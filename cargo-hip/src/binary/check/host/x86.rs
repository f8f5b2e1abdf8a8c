//! Reads a constructor's x86-64 code to find what it passes to the HIP runtime.
//!
//! No table says which bundle a kernel is registered with: only the constructors' calls do. Their
//! arguments are constants loaded just before each call, so following constants through registers
//! is enough, and needs no symbols but the imports, which stripping leaves. Nothing is executed.

use std::collections::{BTreeSet, HashMap, HashSet};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use object::elf;

use super::image::{Image, Location, Relocation};

/// How many calls deep to follow. Clang's constructors need one level, and C++ initialisers two
/// more.
const MAX_CALL_DEPTH: usize = 3;

/// A procedure linkage table's entry jumps within this many instructions.
const MAX_STUB_INSTRUCTIONS: usize = 3;

/// A function of the HIP runtime.
#[derive(Clone, Copy, Debug)]
pub enum Runtime {
    /// `__hipRegisterFatBinary`, which takes a wrapper as its first argument and returns a handle.
    RegisterFatBinary,
    /// `__hipRegisterFunction`, which takes a kernel's name as its third argument.
    RegisterFunction,
}

impl Runtime {
    /// Returns the runtime function with this symbol name.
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
    pub wrappers: BTreeSet<Location<'a>>,
    /// The variable in which it stores the handle.
    pub handle: Option<Location<'a>>,
    /// The names of the kernels that it registers. `None` is one that is not a constant.
    pub kernels: Vec<Option<Location<'a>>>,
    /// Every address that its code refers to.
    pub references: BTreeSet<Location<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Value<'a> {
    Pointer(Location<'a>),
    Handle,
}

/// One control-flow path, with the known contents of the sixteen general-purpose registers.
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

    fn pointer(&self, register: Register) -> Option<Location<'a>> {
        match self.get(register)? {
            Value::Pointer(location) => Some(location),
            Value::Handle => None,
        }
    }

    fn set(&mut self, register: Register, value: Option<Value<'a>>) {
        let register = register.full_register();
        if register.is_gpr64() {
            self.registers[register.number()] = value;
        }
    }

    fn clear_caller_saved(&mut self) {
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
    defined: HashMap<Location<'a>, Runtime>,
    instructions_left: usize,
}

impl<'i, 'a> Tracer<'i, 'a> {
    /// Makes a tracer, which in total decodes at most as many instructions as the file has bytes.
    pub fn new(image: &'i Image<'a>, defined: HashMap<Location<'a>, Runtime>) -> Self {
        Self {
            image,
            defined,
            instructions_left: image.elf.bytes.len(),
        }
    }

    /// Follows every branch from `address`. Returns `None` once the limit on instructions is
    /// reached.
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

    /// Pushes the paths that continue from `instruction`. The fall-through is pushed last, and so
    /// followed first.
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
            (None, Some(Location::Address(address))) => {
                let depth = path.depth + usize::from(is_call);
                let branch = Path {
                    address,
                    depth,
                    ..path
                };
                paths.extend((depth <= MAX_CALL_DEPTH).then_some(branch));
            }
            (None, _) => {}
        }
        if is_call {
            path.clear_caller_saved();
            let returns_handle = matches!(callee, Some(Runtime::RegisterFatBinary));
            path.set(Register::RAX, returns_handle.then_some(Value::Handle));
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
                let in_file = Location::Address(instruction.immediate(1));
                Some(self.relocated(instruction).unwrap_or(in_file))
            }
            _ => None,
        };
        trace.references.extend(constant);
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

    fn branch_target(&self, instruction: &Instruction, path: &Path<'a>) -> Option<Location<'a>> {
        match instruction.op0_kind() {
            OpKind::NearBranch64 => {
                let in_file = Location::Address(instruction.near_branch_target());
                Some(self.relocated(instruction).unwrap_or(in_file))
            }
            OpKind::Memory => self.loaded(instruction),
            OpKind::Register => path.pointer(instruction.op0_register()),
            _ => None,
        }
    }

    /// Returns the runtime function that a call to `target` reaches, directly or through a PLT
    /// stub.
    fn runtime_function(&self, target: Location<'a>) -> Option<Runtime> {
        let known = |location| match location {
            Location::Import(name) => Runtime::named(name),
            Location::Address(_) => self.defined.get(&location).copied(),
        };
        known(target).or_else(|| known(self.stub_target(target)?))
    }

    fn stub_target(&self, stub: Location<'a>) -> Option<Location<'a>> {
        let Location::Address(mut address) = stub else {
            return None;
        };
        for _ in 0..MAX_STUB_INSTRUCTIONS {
            let instruction = self.decode(address)?;
            match instruction.mnemonic() {
                Mnemonic::Jmp => return self.loaded(&instruction),
                Mnemonic::Endbr64 | Mnemonic::Mov => address = instruction.next_ip(),
                _ => break,
            }
        }
        None
    }

    /// Returns the address of a RIP-relative memory operand.
    fn memory(&self, instruction: &Instruction) -> Option<Location<'a>> {
        let in_file = || Location::Address(instruction.ip_rel_memory_address());
        let is_constant = instruction.is_ip_rel_memory_operand();
        is_constant.then(|| self.relocated(instruction).unwrap_or_else(in_file))
    }

    /// Returns the pointer that a RIP-relative memory operand loads.
    fn loaded(&self, instruction: &Instruction) -> Option<Location<'a>> {
        use elf::{R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX};
        // An object file has no global offset table yet, so a load from it yields the relocation's
        // symbol.
        if let Some((_, relocation)) = self.relocation_in(instruction) {
            if let R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX = relocation.kind
            {
                return Some(relocation.symbol);
            }
        }
        match self.memory(instruction)? {
            Location::Address(address) => self.image.pointer_at(address),
            Location::Import(_) => None,
        }
    }

    /// Returns the address that the instruction's relocation resolves to, if it has one.
    fn relocated(&self, instruction: &Instruction) -> Option<Location<'a>> {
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
