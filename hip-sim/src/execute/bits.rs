//! Functions of bits and comparisons that scalar and vector instructions share.

/// The `width` bits from `offset`. The width may be 0, or reach past the last bit.
#[inline]
pub fn unsigned_field(value: u64, offset: u32, width: u32) -> u64 {
    (value >> offset) & !u64::MAX.checked_shl(width).unwrap_or(0)
}

/// As [`unsigned_field`], with the field's last bit repeated above it.
#[inline]
pub fn signed_field(value: i64, offset: u32, width: u32) -> i64 {
    match 64 - width.min(64) {
        64 => 0,
        rest => ((value >> offset) << rest) >> rest,
    }
}

/// A count of leading or trailing bits, or -1 if it runs through all `width` of them.
#[inline]
pub fn position(count: u32, width: u32) -> u32 {
    if count == width { u32::MAX } else { count }
}

/// How many leading bits equal the sign bit, or -1 if all do.
#[inline]
pub fn leading_sign_bits(value: i32) -> u32 {
    position((value ^ (value >> 31)).leading_zeros(), 32)
}

/// The outcomes for which a comparison is true.
#[derive(Clone, Copy)]
pub struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    pub fn named(name: &str) -> Option<Self> {
        // In the order of their opcodes, whose bits are the fields above.
        const NAMES: [&str; 16] = [
            "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
            "nlt", "tru",
        ];
        let name = match name {
            "ne" => "lg",
            "t" => "tru",
            _ => name,
        };
        let bits = NAMES.iter().position(|known| *known == name)?;
        Some(Self {
            less: bits & 1 != 0,
            equal: bits & 2 != 0,
            greater: bits & 4 != 0,
            unordered: bits & 8 != 0,
        })
    }

    #[inline]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        (less & self.less)
            | (equal & self.equal)
            | (greater & self.greater)
            | (!(less | equal | greater) & self.unordered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_of_no_width_and_of_full_width_are_right() {
        assert_eq!(unsigned_field(0xabcd, 4, 8), 0xbc);
        assert_eq!(unsigned_field(u64::MAX, 4, 0), 0);
        assert_eq!(unsigned_field(u64::MAX, 4, 127), u64::MAX >> 4);
        assert_eq!(signed_field(0xabcd, 4, 8), -0x44);
        assert_eq!(signed_field(-1, 4, 0), 0);
        assert_eq!(signed_field(-32, 4, 127), -2);
    }

    #[test]
    fn only_negated_relations_hold_for_a_nan() {
        let holds = |name| Relation::named(name).unwrap().holds(f32::NAN, 1.0);
        assert_eq!(["lg", "ge", "o"].map(holds), [false; 3]);
        assert_eq!(["neq", "nlt", "u"].map(holds), [true; 3]);
    }
}
