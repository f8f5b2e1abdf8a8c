//! Kernels with random signatures get every argument as Rust has passed it.
//!
//! Each kernel copies the bits of every number in its arguments to one list, and each argument to a
//! buffer. Rust compares both with what it has passed. `HIP_TEST_SEEDS=100..200` tries other programs.

use std::fmt::Write as _;

use fastrand::Rng;
use hip_tests::{Toolchain, on_toolchains, seeds};

use super::{main_with, project, run};

/// Each number's type in C++ and in Rust.
const NUMBERS: [(&str, &str); 13] = [
    ("signed char", "i8"),
    ("unsigned char", "u8"),
    ("short", "i16"),
    ("unsigned short", "u16"),
    ("int", "i32"),
    ("unsigned", "u32"),
    ("long", "i64"),
    ("unsigned long long", "u64"),
    ("size_t", "usize"),
    ("float", "f32"),
    ("double", "f64"),
    ("bool", "bool"),
    ("const char*", "*const i8"),
];
const VECTORS: [(&str, &str); 4] = [
    ("uchar", "u8"),
    ("short", "i16"),
    ("float", "f32"),
    ("double", "f64"),
];

#[derive(Clone)]
struct Type {
    cpp: String,
    rust: String,
    /// For each number in it: what follows a value's name to reach it in C++ and in Rust, and its type.
    leaves: Vec<(String, String, &'static str)>,
    /// Whether it may be a base class or a packed struct's field.
    is_plain_struct: bool,
}

struct Generator {
    rng: Rng,
    /// The namespace of this seed's program.
    name: String,
    cpp: String,
    rust: String,
    records: Vec<Type>,
    names: usize,
}

impl Generator {
    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn number(&mut self) -> Type {
        let (cpp, rust) = NUMBERS[self.rng.usize(..NUMBERS.len())];
        Type {
            cpp: cpp.to_owned(),
            rust: rust.to_owned(),
            leaves: vec![(String::new(), String::new(), rust)],
            is_plain_struct: false,
        }
    }

    fn any(&mut self) -> Type {
        match self.rng.u8(..10) {
            0 => {
                let ((prefix, number), length) =
                    (VECTORS[self.rng.usize(..4)], self.rng.usize(1..=4));
                let leaves = [".x", ".y", ".z", ".w"][..length].iter();
                Type {
                    cpp: format!("{prefix}{length}"),
                    rust: format!("kernels::{prefix}{length}"),
                    leaves: leaves
                        .map(|it| (it.to_string(), it.to_string(), number))
                        .collect(),
                    is_plain_struct: false,
                }
            }
            1 => {
                let (name, (cpp, number)) = (self.fresh("E"), NUMBERS[self.rng.usize(..8)]);
                writeln!(self.cpp, "enum class {name} : {cpp} {{ kOne = 1 }};").unwrap();
                self.named(name, vec![(String::new(), ".0".to_owned(), number)], false)
            }
            2..5 if !self.records.is_empty() => {
                self.records[self.rng.usize(..self.records.len())].clone()
            }
            _ => self.number(),
        }
    }

    fn named(
        &self,
        cpp: String,
        leaves: Vec<(String, String, &'static str)>,
        is_plain_struct: bool,
    ) -> Type {
        Type {
            rust: format!("kernels::{}::{cpp}", self.name),
            cpp,
            leaves,
            is_plain_struct,
        }
    }

    fn add_record(&mut self) {
        let (name, style) = (self.fresh("R"), self.rng.u8(..8));
        let (is_union, is_packed) = (style == 0, style == 1);
        let (mut body, mut leaves, mut head) = (String::new(), Vec::new(), name.clone());
        if let Some(base) = self
            .records
            .last()
            .filter(|it| it.is_plain_struct && style == 2)
        {
            head += &format!(" : {}", base.cpp);
            leaves.clone_from(&base.leaves);
        }
        for index in 0..self.rng.usize(1..5) {
            let (field, kind) = (
                self.fresh("f"),
                if is_packed { self.number() } else { self.any() },
            );
            let length =
                (kind.leaves.len() < 5 && self.rng.u8(..4) == 0).then(|| self.rng.usize(1..4));
            let aligned = if !is_packed && self.rng.u8(..10) == 0 {
                "alignas(64) "
            } else {
                ""
            };
            let suffix = length.map_or(String::new(), |it| format!("[{it}]"));
            write!(body, "{aligned}{} {field}{suffix}; ", kind.cpp).unwrap();
            // Of a union, only the first field has a value.
            for element in (0..length.unwrap_or(1)).filter(|_| !is_union || index == 0) {
                let path = length.map_or(format!(".{field}"), |_| format!(".{field}[{element}]"));
                let inner = kind.leaves.iter();
                leaves.extend(
                    inner.map(|(cpp, rust, it)| (path.clone() + cpp, path.clone() + rust, *it)),
                );
            }
        }
        let start = match style {
            0 => "union",
            1 => "struct __attribute__((packed))",
            3 => "struct alignas(64)",
            _ => "struct",
        };
        writeln!(self.cpp, "{start} {head} {{ {body}}};").unwrap();
        if leaves.len() < 24 {
            let record = self.named(name, leaves, !is_union && !is_packed);
            self.records.push(record);
        }
    }

    fn add_kernel(&mut self) {
        let (name, count) = (self.fresh("k"), self.rng.usize(1..6));
        let (mut parameters, mut body, mut arguments) =
            (String::new(), String::new(), String::new());
        let (mut checks, mut expected) = (String::new(), Vec::new());
        self.rust += "{\n";
        for index in 0..count {
            let Type {
                cpp, rust, leaves, ..
            } = self.any();
            write!(parameters, "{cpp} p{index}, {cpp}* out{index}, ").unwrap();
            write!(arguments, "p{index}, &mut out{index}, ").unwrap();
            write!(body, "out{index}[1] = p{index}; ").unwrap();
            writeln!(
                self.rust,
                "let mut p{index}: {rust} = std::mem::zeroed(); let _ = &mut p{index};"
            )
            .unwrap();
            writeln!(
                self.rust,
                "let mut out{index} = Buffer::<{rust}>::zeroed(2)?;"
            )
            .unwrap();
            writeln!(checks, "let back = out{index}.to_vec()?[1];").unwrap();
            for (cpp, rust, number) in leaves {
                let (value, bits) = self.value(number);
                write!(body, "*all++ = bits(p{index}{cpp}); ").unwrap();
                writeln!(self.rust, "p{index}{rust} = {value};").unwrap();
                writeln!(checks, "assert_eq!({{ back{rust} }}, {value});").unwrap();
                expected.push(bits);
            }
        }
        writeln!(
            self.cpp,
            "__global__ void {name}({parameters}unsigned long* all) {{ {body}}}"
        )
        .unwrap();
        let (module, length) = (&self.name, expected.len());
        writeln!(
            self.rust,
            "let mut all = Buffer::zeroed({length})?;
            kernels::{module}::{name}(one, {arguments}&mut all)?;
            assert_eq!(all.to_vec()?, {expected:?}, \"{module}::{name}\");\n{checks}}}"
        )
        .unwrap();
    }

    /// A Rust expression of that type, and its bits.
    fn value(&mut self, number: &str) -> (String, u64) {
        let (random, small) = (self.rng.u64(..), f32::from(self.rng.i16(..)) / 8.0);
        match number {
            "bool" => ((random % 2 == 1).to_string(), random % 2),
            "f32" => (format!("{small:?}f32"), small.to_bits().into()),
            "f64" => (
                format!("{:?}f64", f64::from(small)),
                f64::from(small).to_bits(),
            ),
            _ => {
                let width = number[1..].parse().unwrap_or(64);
                (
                    format!("{random}u64 as {number}"),
                    random & (u64::MAX >> (64 - width)),
                )
            }
        }
    }
}

on_toolchains!([system, rocm6, rocm7, clang24, nvidia, cuda13]: random_signatures_round_trip);
fn random_signatures_round_trip(toolchain: Toolchain) {
    let mut cpp = "template <class T> __device__ unsigned long bits(T value) {
        unsigned long all = 0;
        for (unsigned i = 0; i < sizeof value; ++i) all |= (unsigned long)((unsigned char*)&value)[i] << 8 * i;
        return all;
    }\n"
    .to_owned();
    let mut rust = String::new();
    let first = 4 * toolchain as u64;
    for seed in seeds(first..first + 4) {
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
            name: format!("seed{seed}"),
            cpp: String::new(),
            rust: String::new(),
            records: Vec::new(),
            names: 0,
        };
        (0..8).for_each(|_| generator.add_record());
        (0..3).for_each(|_| generator.add_kernel());
        writeln!(cpp, "namespace {} {{\n{}}}", generator.name, generator.cpp).unwrap();
        writeln!(
            rust,
            "(|| {{ {} Ok::<(), Error>(()) }})()?;",
            generator.rust
        )
        .unwrap();
    }
    let project = project(toolchain, &cpp);
    let main = main_with(&rust).replace(
        "#[allow(unused_unsafe,",
        "#[allow(unused_unsafe, unused_assignments, unused_braces,",
    );
    run(&project, &project.write("src/main.rs", main).build());
}
