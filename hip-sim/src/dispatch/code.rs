//! Decoded instructions, kept by page for as long as the page's bytes stay the same.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use crate::decode::{Decoder, Fields, Instruction, MAX_WORDS, Undecodable};
use crate::device::{self, lock, memory};
use crate::execute::{self, Action, Cause, Stop};

const PAGE_SIZE: u64 = 4096;
const PAGE_WORDS: usize = PAGE_SIZE as usize / 4;

pub struct Bound {
    pub action: Action,
    pub size: u64,
    pub mnemonic: Option<&'static str>,
}

pub struct Page {
    pub address: u64,
    /// With the next page's first words, into which the last instruction may reach.
    words: Vec<u32>,
    instructions: Box<[OnceLock<Bound>]>,
}

impl Page {
    /// The instruction at an address, if that is on this page and aligned.
    #[inline(always)]
    pub fn at(&self, pc: u64) -> Option<&Bound> {
        let index = pc.wrapping_sub(self.address).rotate_right(2) as usize;
        let slot = self.instructions.get(index)?;
        Some(slot.get_or_init(|| bind(&self.words[index..])))
    }
}

/// An instruction that cannot run is bound to its fault, which matters only if it is reached.
#[cold]
fn bind(words: &[u32]) -> Bound {
    static DECODER: LazyLock<Decoder> = LazyLock::new(|| Decoder::new(device::gpu().isa));

    let lacking =
        |thing: String| -> Action { Box::new(move |_, _| Err(Stop::unsupported(&thing))) };
    let (decoded, word) = (DECODER.decode(words), words[0]);
    let action: Action = match &decoded {
        Ok(instruction) if instruction.mnemonic != "v_illegal" => {
            execute::bind(instruction, device::gpu().isa)
                .unwrap_or_else(|| lacking(describe(instruction, words)))
        }
        Err(Undecodable::Unsupported(thing)) => lacking(thing.to_string()),
        _ => Box::new(move |_, _| Err(Stop::fault(Cause::IllegalInstruction(word)))),
    };
    Bound {
        action,
        size: decoded
            .as_ref()
            .map_or(4, |instruction| instruction.size.into()),
        mnemonic: decoded.ok().map(|instruction| instruction.mnemonic),
    }
}

fn describe(instruction: &Instruction, words: &[u32]) -> String {
    let name = match &instruction.fields {
        Fields::Dual(halves) => format!("{} :: {}", halves[0].0, halves[1].0),
        _ => instruction.mnemonic.to_owned(),
    };
    let words = &words[..usize::from(instruction.size / 4)];
    format!("the instruction {name}, encoded as {words:08x?}")
}

/// The pages that one thread has used during one launch, in which code does not change.
#[derive(Default)]
pub struct Code(BTreeMap<u64, Arc<Page>>);

impl Code {
    /// The page that holds `pc`, unless it is not mapped or `pc` is not aligned.
    pub fn page(&mut self, pc: u64) -> Option<&Page> {
        let address = (pc % 4 == 0).then_some(pc - pc % PAGE_SIZE)?;
        Some(match self.0.entry(address) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(load(address)?),
        })
    }
}

fn load(address: u64) -> Option<Arc<Page>> {
    static PAGES: Mutex<BTreeMap<u64, Arc<Page>>> = Mutex::new(BTreeMap::new());

    let region = memory::find(address, PAGE_SIZE)?;
    let reach = PAGE_WORDS + MAX_WORDS - 1;
    let count = if region.holds(address, 4 * reach as u64) {
        reach
    } else {
        PAGE_WORDS
    };
    // SAFETY: the region holds these words, and its pages are aligned in the host too.
    let words = unsafe { std::slice::from_raw_parts(region.pointer(address).cast::<u32>(), count) };
    let mut pages = lock(&PAGES);
    // Another code object may have been loaded where an earlier one was.
    if pages.get(&address).is_none_or(|page| page.words != words) {
        let page = Page {
            address,
            words: words.to_vec(),
            instructions: (0..PAGE_WORDS).map(|_| OnceLock::new()).collect(),
        };
        pages.insert(address, Arc::new(page));
    }
    pages.get(&address).cloned()
}
