//! Data-parallel primitives: the patterns by which a first source comes from other lanes.

use super::step::{Origin, Step};
use crate::decode::operand::Vgpr;
use crate::decode::vector::{Dpp, DppPattern};
use crate::execute::block::Wide;
use crate::execute::wave::{Wave, lanes_of};

pub struct Permutation {
    register: Vgpr,
    is_wide: bool,
    /// The lane that each lane reads, if it has one.
    from: [Option<u8>; 64],
    /// The lanes in the rows and banks that take part.
    included: u64,
    bound_ctrl: bool,
    fetch_inactive: bool,
}

impl Permutation {
    /// Takes over the fetching of the steps' sources that are marked as permuted.
    pub fn new(dpp: Dpp, steps: &[Step]) -> Option<Self> {
        let first = steps.first()?.sources.first()?;
        let Origin::Permuted(register) = first.origin else {
            return None;
        };
        let mut from = [None; 64];
        let mut included = 0;
        for (lane, from) in (0..64).zip(&mut from) {
            *from = source_lane(dpp.pattern, lane)?.map(|lane| lane as u8);
            let is_included = (dpp.row_mask >> (lane / 16)) & (dpp.bank_mask >> (lane / 4 % 4)) & 1;
            included |= u64::from(is_included) << lane;
        }
        Some(Self {
            register,
            is_wide: first.ty.width() == 64,
            from,
            included,
            bound_ctrl: dpp.bound_ctrl,
            fetch_inactive: dpp.fetch_inactive,
        })
    }

    /// Fetches each lane's value, and returns the lanes on which the instruction runs.
    pub fn fetch(&self, wave: &Wave, permuted: &mut Wide) -> u64 {
        let exec = wave.exec();
        let readable = if self.fetch_inactive { u64::MAX } else { exec };
        let low = wave.vgpr(self.register);
        let high = wave.vgpr(self.register + u16::from(self.is_wide));
        let mut enabled = exec & self.included;
        for lane in lanes_of(enabled) {
            let from = self.from[lane].filter(|from| (readable >> from) & 1 == 1);
            let value = from.map(|from| (low[usize::from(from)], high[usize::from(from)]));
            if value.is_none() && !self.bound_ctrl {
                enabled &= !(1 << lane);
            }
            (permuted.low.0[lane], permuted.high.0[lane]) = value.unwrap_or_default();
        }
        enabled
    }
}

/// The lane that `lane` reads, if any. The outer `None` is for a pattern that does not exist.
fn source_lane(pattern: DppPattern, lane: u32) -> Option<Option<u32>> {
    let control = match pattern {
        DppPattern::Control(control) => control,
        DppPattern::Selects(selects) => {
            return Some(Some((lane & !7) | ((selects >> (3 * (lane & 7))) & 7)));
        }
    };
    let (row, column, amount) = (lane & !15, lane & 15, control & 15);
    Some(match control {
        // quad_perm
        0x000..=0x0ff => Some((lane & !3) | ((control >> (2 * (lane & 3))) & 3)),
        // row_shl, row_shr and row_ror
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => column.checked_sub(amount).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + 16 - amount) % 16),
        // wave_shl, wave_rol, wave_shr and wave_ror
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        // row_mirror and row_half_mirror
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        // row_bcast:15 and row_bcast:31
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        // row_share, which gfx90a calls row_newbcast, and row_xmask
        0x150..=0x15f => Some(row + amount),
        0x160..=0x16f => Some(lane ^ amount),
        _ => return None,
    })
}
