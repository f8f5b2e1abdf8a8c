//! Device functions of each linkage, called directly, through pointers and through vtables.

use crate::differential::program::Writer;

impl Writer {
    /// The body of a function of `x`. Some need a stack, many registers or LDS.
    pub fn body(&mut self) -> &'static str {
        self.pick(&[
            "{ return x * @ + @; }",
            "{ return (x ^ @) * @; }",
            "{ return x % @ + x / 3; }",
            "{ return u32(float(x) * 1.5f + @); }",
            "{ volatile u32 a[24]; for (u32 i = 0; i < 24; ++i) a[i] = i * @; return a[x % 24]; }",
            r#"{ asm volatile("v_mov_b32 v47, 0" ::: "v47"); return x + @; }"#,
        ])
    }

    pub fn inlining(&mut self) -> &'static str {
        self.pick(&["", "", "NOINLINE"])
    }
}

pub fn function_in_header(w: &mut Writer) {
    let function = format!("{} __device__ u32 f$(u32 x) {}", w.inlining(), w.body());
    match w.rng.u8(..6) {
        0 => w.share(&format!("static {function}")),
        1 => w.share(&format!("namespace {{ {function} }}")),
        2 => w.share(&format!("template <int N = 1> {function}")),
        3 => {
            w.share(&format!(
                "inline {function}\ninline u32 f$(u32 x) {{ return x + @; }}"
            ));
            return w.evaluate_on_both_sides("f$(x)");
        }
        4 => {
            w.share("constexpr u32 f$(u32 x) { return x < 2 ? @ : x + f$(x / 2); }");
            return w.evaluate_on_both_sides("f$(x) + f$(9)");
        }
        _ => w.share(&format!("inline {function}")),
    }
    w.evaluate("f$(x)");
}

/// Each file that calls it has a weak definition. The call is never reached.
pub fn hips_abort(w: &mut Writer) {
    let inlining = w.inlining();
    w.share(&format!(
        "static {inlining} __device__ u32 f$(u32 x) {{ if (x == 1 << 30) abort(); return x * @; }}"
    ));
    w.evaluate("f$(x)");
}

/// A function of another file, which may call on into a third.
pub fn external_function(w: &mut Writer) {
    let (inlining, mut body) = (w.inlining(), w.body());
    if w.one_in(3) {
        w.common("__device__ u32 inner$(u32 x);");
        let (file, inlining) = (w.any_file(), w.inlining());
        w.source(
            file,
            &format!("{inlining} __device__ u32 inner$(u32 x) {body}"),
        );
        body = "{ return inner$(x + 1) * @; }";
    }
    let head = "__device__ u32 f$(u32 x)";
    let (declaration, definition) = match w.rng.u8(..6) {
        0 => (format!("extern \"C\" {head};"), format!("{head} {body}")),
        1 => {
            let label = w.pick(&["label$", "__label$", "__hip_label$", "_Z_label$"]);
            (
                format!("{head} asm(\"{label}\");"),
                format!("{head} {body}"),
            )
        }
        2 => (
            format!("template <int N = 1> {inlining} {head};"),
            format!("template <int N> {head} {body}\ntemplate __device__ u32 f$<1>(u32);"),
        ),
        3 => (
            format!(
                "template <int N = 1> {head} {{ return 0; }}\ntemplate <> __device__ u32 f$<1>(u32);"
            ),
            format!("template <> __device__ u32 f$<1>(u32 x) {body}"),
        ),
        _ => (format!("{head};"), format!("{head} {body}")),
    };
    w.share(&declaration);
    let inlining = if definition.starts_with(head) {
        inlining
    } else {
        ""
    };
    w.source(w.home, &format!("{inlining} {definition}"));
    w.evaluate("f$(x)");
}

/// Each involved file may have a definition of its own. The link takes the strong one, or the first.
pub fn weak_function(w: &mut Writer) {
    let name = w.pick(&["hook$", "__hook$", "__hip_hook$"]);
    let head = format!(
        "{} __device__ u32 {name}(u32 x)",
        w.pick(&["", "extern \"C\""])
    );
    let strong = w.one_in(3).then_some(w.home);
    w.share(&format!("{head};"));
    for file in w.involved() {
        if file == w.home || !w.one_in(4) {
            let weak = if strong == Some(file) { "" } else { "WEAK" };
            let body = w.body();
            w.source(file, &format!("{weak} __device__ u32 {name}(u32 x) {body}"));
        }
    }
    w.evaluate(&format!("{name}(x)"));
}

/// Different functions of one name.
pub fn local_functions(w: &mut Writer) {
    for file in w.users.clone() {
        let function = format!("{} __device__ u32 f$(u32 x) {}", w.inlining(), w.body());
        match w.rng.bool() {
            true => w.source(file, &format!("static {function}")),
            false => w.source(file, &format!("namespace {{ {function} }}")),
        }
    }
    w.evaluate("f$(x)");
}

pub fn function_pointer(w: &mut Writer) {
    let (first, second) = (w.body(), w.body());
    w.share(&format!(
        "using Pointer$ = u32 (*)(u32);
         __device__ u32 first$(u32 x);
         inline __device__ u32 second$(u32 x) {second}"
    ));
    w.source(w.home, &format!("__device__ u32 first$(u32 x) {first}"));
    if w.rng.bool() {
        for file in w.involved() {
            w.source(file, "extern __device__ Pointer$ table$[2];");
        }
        w.source(w.home, "__device__ Pointer$ table$[2] = {first$, second$};");
        return w.evaluate("table$[x % 2](x) + 2 * (table$[1] == second$)");
    }
    // The pointer travels through the host's memory, so no symbol ties its user to its source.
    let slot = "*(Pointer$*)(out + 8)";
    w.run(
        w.users[0],
        "1, 1",
        &format!("{slot} = x % 2 ? first$ : second$;"),
    );
    let call = format!("({slot})(x)");
    match w.rng.bool() {
        true => w.evaluate(&call),
        false => w.evaluate(&format!(
            "{call} + ({slot} == first$) + 2 * ({slot} == second$)"
        )),
    }
}

pub fn virtual_call(w: &mut Writer) {
    let (base, derived) = (w.body(), w.body());
    let has_key_function = w.rng.bool();
    let in_class = if has_key_function { ";" } else { derived };
    w.share(&format!(
        "struct Base$ {{
           __device__ void* operator new(unsigned long, void* place) {{ return place; }}
           __device__ virtual u32 get(u32 x) {base}
         }};
         struct Derived$ : Base$ {{ __device__ u32 get(u32 x) override {in_class} }};"
    ));
    if has_key_function {
        w.source(
            w.home,
            &format!("__device__ u32 Derived$::get(u32 x) {derived}"),
        );
    }
    let create = "if (x % 3) new (out + 8) Derived$; else new (out + 8) Base$;";
    w.run(w.users[0], "1, 1", create);
    w.evaluate("((Base$*)(out + 8))->get(x)");
}

/// What only HIP's real header has: weak functions, and calls into the device libraries.
pub fn device_library(w: &mut Writer) {
    if !w.settings.has_real_header {
        return function_in_header(w);
    }
    let body = w.pick(&[
        "assert(x > 0); return x;",
        "if (x == 0) abort(); return x;",
        "return u32(sqrtf(x * 100.0f) + sinf(x) * 10);",
        "return __popc(x) + blockDim.x + gridDim.x;",
    ]);
    w.common("#include <assert.h>");
    w.common(&format!("inline __device__ u32 f$(u32 x) {{ {body} }}"));
    w.evaluate("f$(x)");
}
