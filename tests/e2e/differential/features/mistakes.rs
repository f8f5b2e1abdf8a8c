//! Mistakes that clang reports, unless they lie in code that is never emitted.

use crate::differential::program::Writer;

/// An error that clang defers until it knows that the function is needed on the wrong side.
pub fn mistake_in_header(w: &mut Writer) {
    let (context, body) = match w.rng.u8(..4) {
        0 => ("extern u32 on_host$;", "return x * on_host$;"),
        1 => (
            "inline u32 on_host$(u32 x) { return x; }",
            "return on_host$(x);",
        ),
        2 => ("", "if (x == 0) throw 1; return x;"),
        // With a constant index the optimiser removes the call, and the error goes unreported, which is a
        // limit that docs/caching.md states.
        _ if w.settings.has_real_header => (
            "#include <string_view>",
            "return std::string_view(\"text\", 4).at(x);",
        ),
        _ => (
            "inline __device__ u32 on_device$(u32 x) { return x; }",
            "return on_device$(x);",
        ),
    };
    let kind = w.pick(&["inline", "static inline", "template <int N = 0>"]);
    w.common(&format!(
        "{context}
         {kind} __host__ __device__ u32 wrong$(u32 x) {{ {body} }}
         static inline __host__ __device__ u32 outer$(u32 x) {{ return wrong$(x); }}"
    ));
    w.users.truncate(1);
    let expression = w.pick(&["wrong$(x)", "outer$(x)", "outer$(x)", "x"]);
    w.evaluate_on_both_sides(expression);
}

/// A symbol with two strong definitions or none, whether or not a kernel needs it. No function or
/// `__shared__` array gets two, since hip-build then keeps one for each file, as hipcc's default does.
pub fn mistake_in_link(w: &mut Writer) {
    let (declaration, definition, expression) = match w.rng.u8(..4) {
        0 => ("extern __device__ u32 v$;", "__device__ u32 v$ = @;", "v$"),
        1 => ("extern __shared__ u32 v$[4];", "", "v$[x % 4] = x"),
        2 => ("__device__ u32 f$(u32 x);", "", "f$(x)"),
        _ => ("", "__global__ void k$(u32* p) { *p = @; }", "x"),
    };
    w.share(declaration);
    if w.rng.bool() {
        // The host's linker would report a variable's shadow, and hide a miss of the device link.
        for file in w.involved() {
            w.source(
                file,
                &format!("#ifdef __HIP_DEVICE_COMPILE__\n{definition}\n#endif"),
            );
        }
    }
    match w.rng.u8(..4) {
        0 => w.source(
            w.home,
            &format!("__device__ u32 dead$(u32 x) {{ return {expression}; }}"),
        ),
        _ => w.evaluate(expression),
    }
}
