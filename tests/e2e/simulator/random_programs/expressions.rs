//! Random expressions, each of which has one defined value on any processor.

use fastrand::Rng;

use super::types::{F32, Kind, Type, U32};

/// As in `prelude.h`.
const INPUT_ROWS: u32 = 16;

// In these forms, `$` is an operand of the result's type, `#` a constant of that type, `@` a shift
// count and `?` a condition. Operations are also written in the combinations that have an
// instruction of their own.
#[rustfmt::skip]
const ANY_TYPE: &[&str] = &[
    "$ + $", "$ - $", "$ * $", "-$", "$ + #", "$ * #", "pick(?, $, $)", "pick(?, $, #)",
    "least($, $)", "most($, $)", "least(most($, #), #)", "least(least($, $), $)",
    "most(most($, $), $)", "most(least($, $), $)", "median($, $, $)",
];
#[rustfmt::skip]
const INTEGER: &[&str] = &[
    "$ & $", "$ | $", "$ ^ $", "~$", "$ & #", "$ << @", "$ >> @", "($ >> @) & #", "$ * $ + $",
    "$ + $ + $", "($ ^ $) + $", "($ << @) + $", "($ + $) << @", "($ << @) | $", "($ & $) | $",
    "$ | $ | $", "$ ^ $ ^ $", "~($ ^ $)", "$ & ~$", "$ | ~$", "~($ & $)", "~($ | $)",
    "($ & #) | ($ & #)", "blend($, $, $)", "distance($, $) + $", "saturated_sum($, $)",
    "saturated_difference($, $)",
    // In floating point, LLVM turns 0 - x into -x.
    "# - $",
];
#[rustfmt::skip]
const SCALAR_INTEGER: &[&str] = &[
    "quotient($, $)", "remainder_of($, $)", "quotient($, #)", "high_product($, $)",
    "narrow($) * narrow($) + $", "ones($) + $", "leading_zeros($)", "trailing_zeros($)",
    "reversed($)", "bytes_swapped($)", "funnel($, $, @)", "magnitude($)", "$ + ?", "$ - ?",
    "sum_overflows($, $)", "product_overflows($, $)",
];
#[rustfmt::skip]
const FLOAT: &[&str] = &[
    "$ / $", "magnitude($)", "-magnitude($)", "__builtin_elementwise_floor($)",
    "__builtin_elementwise_ceil($)", "__builtin_elementwise_trunc($)",
    "nearest($)", "fused($, $, $)", "fused($, #, $)", "fused($, $, #)",
    "fused(-$, $, magnitude($))", "saturated($)",
];
#[rustfmt::skip]
const SCALAR_FLOAT: &[&str] = &["root($)", "with_sign($, $)", "scaled($, @)", "rounded($)"];

#[rustfmt::skip]
const INTEGER_CONSTANTS: &[i64] = &[
    0, 1, 2, 3, 7, 64, 65, -1, -16, -17, 0x80, 0xff, 0xff00, 0x3c00, 0x7fff, 0x8000, 0xffff,
    0xff_00ff, 0xff_ffff, 0x3f80_0000, 0x7fff_ffff, 0x8000_0000, 0xffff_0000, 0xffff_ffff,
    -0x8000_0000, 0x1_0000_0000, 0x3ff0 << 48, i64::MAX, i64::MIN,
];
#[rustfmt::skip]
const FLOAT_CONSTANTS: &[&str] = &[
    "0.0", "-0.0", "0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0",
    "0.15915494309189532", "3.0", "-0.1", "255.0", "1000.5", "6e-8", "__builtin_inf()",
];

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    /// Whether it is probably the same in all threads of a block.
    pub is_uniform: bool,
    /// For an array, or a pointer to one, its length.
    pub length: Option<u32>,
}

pub struct Scope {
    pub rng: Rng,
    pub types: Vec<Type>,
    pub variables: Vec<Variable>,
    /// Whether expressions are now made of uniform values, which the scalar unit computes.
    pub is_uniform: bool,
    /// Whether the compiler is clang 19 or later. Older ones lack bf16, and have bugs to avoid.
    pub is_recent: bool,
}

impl Scope {
    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// A type that fits, of which there must be one.
    pub fn type_where(&mut self, fits: impl Fn(Type) -> bool) -> Type {
        let fitting: Vec<Type> = self.types.iter().copied().filter(|ty| fits(*ty)).collect();
        self.rng.choice(fitting).unwrap()
    }

    pub fn variable_where(&mut self, fits: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let fitting: Vec<&Variable> = self.variables.iter().filter(|it| fits(it)).collect();
        self.rng.choice(fitting).cloned()
    }

    /// The variable, or one of its elements if it is an array.
    pub fn place(&mut self, variable: &Variable) -> String {
        match variable.length {
            Some(length) => format!("{}[{}]", variable.name, self.index(length)),
            None => variable.name.clone(),
        }
    }

    pub fn index(&mut self, length: u32) -> String {
        match self.one_in(4) {
            true => self.rng.u32(..length).to_string(),
            false => format!("{} % {length}", self.input(U32)),
        }
    }

    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 {
            return self.leaf(ty);
        }
        match self.rng.u32(..10) {
            0 | 1 => self.conversion(ty, depth),
            2 => self.rearrangement(ty, depth),
            _ => self.operation(ty, depth),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let ty = self.type_where(|ty| ty.lanes == 1);
        let left = self.operand(ty, depth);
        let relation = self.rng.choice(["<", "<=", "==", "!=", ">=", ">"]).unwrap();
        match self.rng.u32(..9) {
            0 => {
                let joint = self.rng.choice(["&&", "||", "!="]).unwrap();
                format!("({} {joint} !{})", self.condition(1), self.condition(1))
            }
            1 if ty.is_integer() => format!("(({left} >> {} & 1) != 0)", self.count(ty)),
            1 | 2 if ty.kind == Kind::Float => {
                let class = ["isnan", "isinf", "isfinite", "isnormal"][self.rng.usize(..4)];
                format!("HAS_CLASS({class}, {left})")
            }
            3 => format!("({left} {relation} {})", self.constant(ty)),
            _ => format!("({left} {relation} {})", self.operand(ty, depth)),
        }
    }

    fn operand(&mut self, ty: Type, depth: u32) -> String {
        let depth = self.rng.u32(..depth);
        self.expression(ty, depth)
    }

    fn leaf(&mut self, ty: Type) -> String {
        let must_be_uniform = self.is_uniform;
        match self.variable_where(|it| it.ty == ty && (it.is_uniform || !must_be_uniform)) {
            // Fresh inputs keep the values from all ending as zeros and NaNs.
            Some(variable) if self.rng.bool() => self.place(&variable),
            _ => self.input(ty),
        }
    }

    fn input(&mut self, ty: Type) -> String {
        let is_uniform = self.is_uniform || self.one_in(6);
        let column = if is_uniform { "block" } else { "thread" };
        let row = self.rng.u32(..INPUT_ROWS);
        format!("INPUT({ty}, {}, {row}, {column})", ty.element())
    }

    fn constant(&mut self, ty: Type) -> String {
        if ty.lanes > 1 {
            // Clang 15 takes some pairs of 16 bits for one constant that is repeated.
            let repeats = self.rng.bool() || (ty.bits <= 16 && !self.is_recent);
            let first = self.constant(ty.element());
            return self.vector(ty, |scope| match repeats {
                true => first.clone(),
                false => scope.constant(ty.element()),
            });
        }
        match ty.is_integer() {
            true if self.one_in(4) => format!("{ty}({:#x}ull)", self.rng.u64(..)),
            true => format!(
                "{ty}({:#x}ull)",
                self.rng.choice(INTEGER_CONSTANTS).unwrap()
            ),
            false => format!("{ty}({})", self.rng.choice(FLOAT_CONSTANTS).unwrap()),
        }
    }

    fn vector(&mut self, ty: Type, mut element: impl FnMut(&mut Self) -> String) -> String {
        let elements: Vec<String> = (0..ty.lanes).map(|_| element(self)).collect();
        format!("({ty}{{{}}})", elements.join(", "))
    }

    fn count(&mut self, ty: Type) -> String {
        match self.rng.u32(..3) {
            _ if !ty.is_integer() => format!("({} % 600 - 300)", self.leaf(U32)),
            0 => self.rng.u32(..ty.bits).to_string(),
            1 => (8 * self.rng.u32(..ty.bits / 8)).to_string(),
            _ => format!("({} & {})", self.leaf(ty), ty.bits - 1),
        }
    }

    fn operation(&mut self, ty: Type, depth: u32) -> String {
        let forms = match (ty.is_integer(), ty.lanes) {
            _ if ty.kind == Kind::Bfloat => ANY_TYPE.to_vec(),
            (true, 1) => [ANY_TYPE, INTEGER, SCALAR_INTEGER].concat(),
            (true, _) => [ANY_TYPE, INTEGER].concat(),
            (false, 1) => [ANY_TYPE, FLOAT, SCALAR_FLOAT].concat(),
            (false, _) => [ANY_TYPE, FLOAT].concat(),
        };
        let form = self.rng.choice(forms).unwrap();
        let filled = form.chars().map(|symbol| match symbol {
            '$' => self.operand(ty, depth),
            '#' => self.constant(ty),
            '@' => self.count(ty),
            '?' => self.condition(depth),
            other => other.to_string(),
        });
        // The cast also drops the precision that a CPU adds to 16-bit floating point.
        format!("{ty}({})", filled.collect::<String>())
    }

    fn conversion(&mut self, to: Type, depth: u32) -> String {
        let from = match to.kind {
            // From a wider type, compilers round twice.
            Kind::Bfloat => Type {
                lanes: to.lanes,
                ..F32
            },
            // Clang crashes on a vector of bf16 that becomes one of f16.
            _ => self.type_where(|from| {
                from.lanes == to.lanes && from != to && (from.kind != Kind::Bfloat || to.bits != 16)
            }),
        };
        let operand = self.operand(from, depth);
        match (to.is_integer() && !from.is_integer(), to.lanes) {
            (true, _) => format!("truncated<{to}>({operand})"),
            (false, 1) => format!("{to}({operand})"),
            (false, _) => format!("__builtin_convertvector({operand}, {to})"),
        }
    }

    /// Moves bits or elements, and computes nothing.
    fn rearrangement(&mut self, ty: Type, depth: u32) -> String {
        if self.one_in(3) {
            // For the CPU, clang 19 makes the wrong bf16 of two bytes.
            let is_safe = |from: Type| ty.kind != Kind::Bfloat || from.bits > 8;
            let from = self.type_where(|from| from.size() == ty.size() && is_safe(from));
            return format!("reinterpreted<{ty}>({})", self.operand(from, depth));
        }
        if ty.lanes == 1 {
            let whole = self.type_where(|it| it.element() == ty && it.lanes > 1);
            return format!(
                "{}[{}]",
                self.operand(whole, depth),
                self.index(whole.lanes)
            );
        }
        if self.rng.bool() {
            return self.vector(ty, |scope| scope.operand(ty.element(), depth));
        }
        let (a, b) = (self.operand(ty, depth), self.operand(ty, depth));
        let picks = (0..ty.lanes).map(|_| format!(", {}", self.rng.u32(..2 * ty.lanes)));
        let picks: String = picks.collect();
        format!("__builtin_shufflevector({a}, {b}{picks})")
    }
}
