//! What can go wrong in a kernel, and the words for it.

use std::fmt;
use std::time::Duration;

use crate::decode::operand::{AGPR0, Vgpr};

#[derive(Debug)]
pub struct Fault {
    /// `None` where all active lanes share the blame.
    pub lane: Option<usize>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    Atomic,
}

/// An access to memory. In LDS or the stack, its address is an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub intent: Intent,
    pub address: u64,
    pub size: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Cause {
    Unmapped(Access),
    ReadOnly(Access),
    Misaligned(Access),
    LdsOverrun(Access, u32),
    StackOverrun(Access, u32),
    RegisterOverrun(Vgpr),
    Trap,
    /// The program counter is at an address that is not mapped, or not aligned.
    WildJump(u64),
    IllegalInstruction(u32),
    Unsupported(String),
    /// No wave of the block can ever reach the barrier.
    Deadlock,
    /// The same, unless the host writes to the GPU's memory, which for this long it has not.
    Stalled(Duration),
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.intent {
            Intent::Read => "a read",
            Intent::Write => "a write",
            Intent::Atomic => "an atomic operation",
        };
        let plural = if self.size == 1 { "" } else { "s" };
        write!(f, "{kind} of {} byte{plural}", self.size)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const BARRIER: &str = "a barrier cannot complete";
        match self {
            Self::Unmapped(access) => write!(
                f,
                "{access} at {:#x} is outside every allocation",
                access.address
            ),
            Self::ReadOnly(access) => {
                write!(
                    f,
                    "{access} at {:#x} is in read-only memory",
                    access.address
                )
            }
            Self::Misaligned(access) => {
                write!(f, "{access} at {:#x} is misaligned", access.address)
            }
            Self::LdsOverrun(access, size) => write!(
                f,
                "{access} at offset {} overruns the block's {size} bytes of LDS (shared memory)",
                access.address as i32
            ),
            Self::StackOverrun(access, size) => write!(
                f,
                "{access} at offset {} overruns the thread's {size} bytes of stack",
                access.address as i32
            ),
            Self::RegisterOverrun(register) => write!(
                f,
                "the kernel's descriptor reserves too few registers for {}{}",
                if *register < AGPR0 { 'v' } else { 'a' },
                register % AGPR0
            ),
            Self::Trap => f.write_str("the kernel trapped: an assert failed, or it called abort"),
            Self::WildJump(address) => write!(f, "a jump to {address:#x} leads to no code"),
            Self::IllegalInstruction(word) => {
                write!(f, "the word {word:#010x} is no instruction of this GPU")
            }
            Self::Unsupported(thing) => write!(f, "the simulator does not support {thing}"),
            Self::Deadlock => write!(
                f,
                "{BARRIER}: this thread waits at it, and the rest of its block never arrives"
            ),
            Self::Stalled(time) => write!(
                f,
                "{BARRIER}: this thread waits at it, while the rest of its block has polled \
                 unchanging device memory for {} s",
                time.as_secs()
            ),
        }
    }
}

impl Cause {
    /// What the user can do about it.
    pub fn help(&self) -> Option<&'static str> {
        Some(match self {
            Self::Unmapped(_) => "check the index, and that the pointer is HIP's and not yet freed",
            Self::LdsOverrun(..) => "check the index, and the launch's bytes of shared memory",
            Self::StackOverrun(..) => {
                "check indexes into local arrays; for deep recursion, raise hipLimitStackSize"
            }
            Self::RegisterOverrun(_) | Self::IllegalInstruction(_) => {
                "the code object is damaged, or a call went through a bad pointer"
            }
            Self::Unsupported(_) => "leave this kernel out of simulated runs, and test it on a GPU",
            Self::Deadlock | Self::Stalled(_) => {
                "every thread of a block that is still running must reach __syncthreads()"
            }
            Self::ReadOnly(_) | Self::Misaligned(_) | Self::Trap | Self::WildJump(_) => {
                return None;
            }
        })
    }
}
