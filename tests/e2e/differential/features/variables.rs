//! Variables in each address space and of each linkage, which kernels and the host read and write.

use hip_tests::Toolchain;

use crate::differential::program::{File, Writer};

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Device,
    Constant,
    Managed,
}

impl Writer {
    fn space(&mut self) -> Space {
        match self.rng.u8(..6) {
            0 => Space::Constant,
            1 => Space::Managed,
            _ => Space::Device,
        }
    }

    /// The keyword of a space, or a macro that hides it.
    fn keyword(&mut self, space: Space) -> &'static str {
        let (keyword, attribute) = match space {
            Space::Device => ("__device__", "device"),
            Space::Constant => ("__constant__", "constant"),
            Space::Managed => return "__managed__",
        };
        match self.rng.u8(..4) {
            0 => self.common(&format!(
                "#define SPACE$ {keyword}\nconstexpr u32 unused$(u32 x) {{ return x; }}"
            )),
            1 => self.define(&format!("SPACE$=__attribute__(({attribute}))")),
            _ => return keyword,
        }
        "SPACE$"
    }

    /// Has the host code of `hosts` and the users' kernels take turns with a variable. Either side
    /// may leave it alone.
    fn access(&mut self, space: Space, variable: &str, hosts: &[File]) {
        let (write, read) = match space {
            Space::Managed => (
                format!("{variable} = value"),
                format!("cells[1] = {variable}"),
            ),
            _ => (
                format!("cells[3] = hipMemcpyToSymbol({variable}, &value, 4)"),
                format!("cells[3] = hipMemcpyFromSymbol(cells + 1, {variable}, 4)"),
            ),
        };
        let write = format!("u32 value = @; {write};");
        for &file in hosts {
            if !self.one_in(3) {
                self.step(file, &write);
            }
        }
        match self.rng.u8(..5) {
            0 if !hosts.is_empty() => {}
            1 | 2 if space != Space::Constant => self.evaluate(&format!("{variable} += x")),
            _ => self.evaluate(&format!("{variable} + x")),
        }
        for &file in hosts {
            if self.rng.bool() {
                self.step(file, &format!("{read};"));
            }
        }
    }
}

pub fn external_variable(w: &mut Writer) {
    let space = w.space();
    if space == Space::Managed {
        // In another file than its own, clang takes the variable's address for its value.
        w.home = w.any_user();
        w.users = vec![w.home];
    }
    let keyword = w.keyword(space);
    let declaration = match w.rng.u8(..4) {
        0 => format!("extern \"C\" {keyword} u32 v$;"),
        1 if space != Space::Managed => format!("extern {keyword} u32 v$ asm(\"__label$\");"),
        _ => format!("extern {keyword} u32 v$;"),
    };
    w.share(&declaration);
    // Runtime 5.2 aborts when two files register one address.
    let is_weak = w.one_in(4) && space != Space::Managed && w.toolchain != Toolchain::System;
    for file in if is_weak { w.involved() } else { vec![w.home] } {
        let weak = if is_weak { "WEAK" } else { "" };
        w.source(file, &format!("{weak} {keyword} u32 v$ = @;"));
    }
    let hosts = w.involved();
    w.access(space, "v$", &hosts);
}

/// Each user has a variable of its own, under one name.
pub fn local_variable(w: &mut Writer) {
    let space = w.space();
    let variable = format!("{} u32 v$ = @;", w.keyword(space));
    // Clang 15 does not export a variable of an anonymous namespace for the host.
    let definition = match w.one_in(3) && w.toolchain != Toolchain::System {
        true => format!("namespace {{ {variable} }}"),
        false => format!("static {variable}"),
    };
    let users = w.users.clone();
    if w.one_in(3) {
        users.iter().for_each(|&file| w.source(file, &definition));
    } else if space == Space::Managed || w.one_in(3) {
        w.share(&definition);
    } else {
        // Only the header's own host code names the variable.
        w.common(&format!(
            "{definition}
             static inline int set$(u32 value) {{ return hipMemcpyToSymbol(v$, &value, 4); }}"
        ));
        users
            .iter()
            .for_each(|&file| w.step(file, "cells[3] = set$(@);"));
        return w.access(space, "v$", &[]);
    }
    let mut hosts = users;
    // Clang does not register a managed variable that no host code names, which leaves it no memory.
    hosts.retain(|_| !w.one_in(3) || space == Space::Managed);
    for &file in &hosts {
        // Clang's link fails if a kernel names such a variable before the host first does.
        w.source(file, "static inline void* address$() { return &v$; }");
    }
    w.access(space, "v$", &hosts);
}

/// One variable for all files that see its definition.
pub fn variable_in_header(w: &mut Writer) {
    let space = if w.one_in(4) {
        Space::Constant
    } else {
        Space::Device
    };
    let keyword = w.keyword(space);
    let (definition, variable) = match w.rng.bool() {
        true => (format!("inline {keyword} u32 v$ = @;"), "v$"),
        false => (format!("template <class T> {keyword} T v$ = @;"), "v$<u32>"),
    };
    w.share(&definition);
    let mut hosts = w.involved();
    w.rng.shuffle(&mut hosts);
    // Runtime 5.2 aborts when two files register one address.
    let most = if w.toolchain == Toolchain::System {
        1
    } else {
        2
    };
    hosts.truncate(w.rng.usize(..=most));
    w.access(space, variable, &hosts);
}

pub fn static_in_function(w: &mut Writer) {
    let function = format!(
        "{} __device__ u32 next$(u32 x) {{ static u32 sum = @; return sum += x; }}",
        w.inlining()
    );
    match w.rng.u8(..4) {
        0 => w.share(&format!("inline {function}")),
        1 => w.share(&format!("static {function}")),
        2 => w.share(&format!("template <int N = 0> {function}")),
        _ => {
            w.share("__device__ u32 next$(u32 x);");
            w.source(w.home, &function);
        }
    }
    w.evaluate("next$(x)");
    w.evaluate("next$(x + 1)");
}

pub fn constant_table(w: &mut Writer) {
    // Link groups would rather merge than repeat the larger one.
    let length = w.pick(&["4", "120000"]);
    let table = format!("u32 table$[{length}] = {{@, @, @, @}};");
    if w.one_in(2) {
        w.share(&format!(
            "inline __device__ u32 row$(u32 x) {{ static const {table} return table$[x % {length} / 4]; }}"
        ));
        return w.evaluate("row$(x)");
    }
    let prefix = w.pick(&[
        "constexpr",
        "inline constexpr",
        "static const __device__",
        "static const __constant__",
        "extern const __device__",
        "extern const __constant__",
    ]);
    if prefix.starts_with("extern") {
        w.share(&format!("{prefix} u32 table$[{length}];"));
        w.source(w.home, &format!("{prefix} {table}"));
    } else {
        w.share(&format!("{prefix} {table}"));
    }
    w.evaluate(&format!("table$[x % {length} / 4] + table$[1]"));
    if prefix.starts_with("extern") && w.one_in(3) {
        let file = w.any_user();
        w.step(
            file,
            "cells[3] = hipMemcpyFromSymbol(cells + 1, table$, 8);",
        );
    }
}

/// Threads swap values through an array in LDS, beside one that must not overlap it.
pub fn shared_memory(w: &mut Writer) {
    let size = 16 * w.rng.usize(1..9);
    let definition = format!("__shared__ u32 tile$[{size}];");
    let (mut local, mut tile, mut configuration) = ("", "tile$", "1, 16".to_owned());
    match w.rng.u8(..8) {
        0 => local = &definition,
        1 => w.share(&format!("static {definition}")),
        2 => {
            w.share("extern __shared__ u32 tile$[];");
            configuration += &format!(", {}", 4 * size);
        }
        3 | 4 => {
            let head = "__device__ u32* tile_of$()";
            let function = format!("{} {head} {{ {definition} return tile$; }}", w.inlining());
            if w.rng.bool() {
                w.share(&format!("inline {function}"));
            } else {
                w.share(&format!("{head};"));
                w.source(w.home, &function);
            }
            tile = "tile_of$()";
        }
        _ => {
            // Without a size, the declaration looks like one of dynamic shared memory.
            let bound = if w.one_in(3) {
                size.to_string()
            } else {
                String::new()
            };
            w.home = w.any_file().max(w.home);
            for file in w
                .users
                .clone()
                .into_iter()
                .filter(|&it| it != w.home)
                .collect::<Vec<_>>()
            {
                w.source(file, &format!("extern __shared__ u32 tile$[{bound}];"));
            }
            w.source(w.home, &definition);
        }
    }
    let statements = format!(
        "{local} __shared__ u32 beside[16]; u32* tile = {tile};
         tile[{size} - 1 - THREAD] = x * THREAD; beside[THREAD] = x + THREAD;
         __syncthreads();
         if (THREAD == 0) {{ out[1] = tile[{size} - 1 - x % 16]; out[2] = beside[x % 16]; }}"
    );
    for file in w.users.clone() {
        w.run(file, &configuration, &statements);
    }
}

/// A variable that no symbol table shows its users to need.
pub fn named_in_assembly(w: &mut Writer) {
    w.source(
        w.home,
        "extern \"C\" { __attribute__((used)) __device__ u32 hidden$ = @; }",
    );
    w.share(
        r#"static inline __device__ u32 load$() {
             u32 value;
             asm volatile("s_getpc_b64 s[20:21]\n s_add_u32 s20, s20, hidden$@@rel32@@lo+4\n"
                          "s_addc_u32 s21, s21, hidden$@@rel32@@hi+12\n s_load_dword %0, s[20:21], 0\n"
                          "s_waitcnt 0" : "=s"(value) : : "s20", "s21", "scc", "memory");
             return value;
           }"#,
    );
    w.evaluate("load$() + x");
    w.step(
        w.home,
        "u32 value = @; cells[3] = hipMemcpyToSymbol(hidden$, &value, 4);",
    );
    w.evaluate("load$()");
}
