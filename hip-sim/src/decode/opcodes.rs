//! The mnemonic of each opcode. `scripts/sim-opcodes` makes the table, with LLVM's spellings.

use std::collections::HashMap;

use crate::gpu::Isa;

const TABLE: &str = include_str!("opcodes.csv");

pub struct Opcodes(HashMap<(&'static str, u32), &'static str>);

impl Opcodes {
    pub fn of(isa: Isa) -> Self {
        let rows = TABLE.lines().skip(1).filter_map(|row| {
            let mut cells = row.split(',');
            let (encoding, mnemonic) = (cells.next()?, cells.next()?);
            let opcode = cells.nth(isa as usize)?.parse().ok()?;
            Some(((encoding, opcode), mnemonic))
        });
        Self(rows.collect())
    }

    /// `encoding` is named as in AMD's manuals.
    pub fn mnemonic(&self, encoding: &'static str, opcode: u32) -> Option<&'static str> {
        self.0.get(&(encoding, opcode)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Gpu;

    #[test]
    fn each_instruction_set_has_its_own_column() {
        let header = TABLE.lines().next().unwrap();
        for (column, name) in header.split(',').skip(2).enumerate() {
            assert_eq!(name.parse::<Gpu>().unwrap().isa as usize, column);
        }
        assert!(header.ends_with("gfx1200"));
    }
}
