//! State that the compiler carries from the end of the common header into a source, which is where a
//! precompiled header would end.

use crate::differential::program::Writer;

/// Clang numbers the lambdas of one signature to tell their symbols apart.
pub fn lambdas(w: &mut Writer) {
    let lambda = |w: &mut Writer, name: &str| {
        let kind = w.pick(&["constexpr", "constexpr", "static constexpr"]);
        format!("{kind} auto {name} = [](u32 x) {{ return x * @ + @; }};")
    };
    let early = match w.rng.u8(..4) {
        0 => "inline constexpr auto early$ = [](u32 x) { return x * @; };".to_owned(),
        1 => "constexpr u32 early$(u32 x) { return [](u32 y) { return y * @; }(x); }".to_owned(),
        _ => lambda(w, "early$"),
    };
    w.common(&early);
    for file in w.users.clone() {
        let late = lambda(w, "late$");
        w.source(file, &late);
    }
    w.evaluate_on_both_sides("early$(x) * 1000 + late$(x)");
}

/// The common header leaves something on one of the preprocessor's or the parser's stacks.
pub fn pragma_across_header(w: &mut Writer) {
    let (header, source, expression) = match w.rng.u8(..4) {
        0 => (
            "#define M$ @\n#pragma push_macro(\"M$\")\n#undef M$\n#define M$ @",
            "constexpr u32 before$ = M$;\n#pragma pop_macro(\"M$\")",
            "before$ * 1000 + M$",
        ),
        1 => (
            "#pragma push_macro(\"M$\")\n#define M$ @",
            "#pragma pop_macro(\"M$\")\n#ifndef M$\n#define M$ 0\n#endif",
            "M$",
        ),
        2 => (
            "#pragma pack(2)\n#pragma pack(push, outer$, 16)",
            "#pragma pack(pop, outer$)\nstruct S$ { char c; u32 n; };\n#pragma pack()",
            "sizeof(S$)",
        ),
        _ => (
            "#define M$ @\n#define N$ (M$ + 1)",
            "#undef M$\n#define M$ @",
            "N$",
        ),
    };
    w.common(header);
    for file in w.users.clone() {
        w.source(file, source);
    }
    w.evaluate_on_both_sides(expression);
}

pub fn builtin_macro(w: &mut Writer) {
    let value = w.pick(&[
        "__COUNTER__",
        "__INCLUDE_LEVEL__ * 1000 + __LINE__",
        "hash$(__BASE_FILE__)",
        "hash$(__FILE_NAME__)",
        "hash$(__FILE__)",
    ]);
    w.common(&format!(
        "constexpr u32 hash$(const char* text) {{ return *text ? hash$(text + 1) * 31 + *text : 0; }}
         constexpr u32 in_header$ = {value};
         #define HERE$ ({value})"
    ));
    for file in w.users.clone() {
        w.source(file, "constexpr u32 in_source$ = HERE$;");
    }
    w.evaluate_on_both_sides("in_header$ * 1000 + in_source$");
}

/// What flags and a source's first line define, as a header sees it in each pass.
pub fn macro_of_flags(w: &mut Writer) {
    const MACROS: [&str; 11] = [
        "EARLY",
        "NDEBUG",
        "SIDE",
        "__AVX2__",
        "__CHAR_UNSIGNED__",
        "__CLANG_RDC__",
        "__FAST_MATH__",
        "__FMA__",
        "__OPTIMIZE_SIZE__",
        "__OPTIMIZE__",
        "__cpp_concepts",
    ];
    w.define("GIVEN$=@");
    let bits = MACROS.iter().enumerate();
    let bits: Vec<_> = bits
        .map(|(bit, name)| format!("#ifdef {name}\n| 1 << {bit}\n#endif"))
        .collect();
    w.share(&format!(
        "constexpr u32 defined$ = 0\n{}\n;",
        bits.join("\n")
    ));
    w.evaluate_on_both_sides("defined$ * 1000 + GIVEN$");
}

/// The header uses a template whose meaning each source settles afterwards.
pub fn completed_later(w: &mut Writer) {
    let (header, source) = match w.rng.u8(..4) {
        3 => (
            "namespace { struct Tag$ {}; }
             template <class T> static __host__ __device__ u32 hook$(T) { return @; }
             template <class T> static __host__ __device__ u32 call$(T tag) { return hook$(tag); }
             static inline __host__ __device__ u32 get$(u32 x) { return x + call$(Tag${}); }",
            "namespace { inline __host__ __device__ u32 hook$(Tag$) { return @; } }",
        ),
        0 => (
            "template <class T> struct Trait$ { static constexpr u32 value = @; };
             template <class T = int> __host__ __device__ u32 get$(u32 x) { return x + Trait$<T>::value; }",
            "template <> struct Trait$<int> { static constexpr u32 value = @; };",
        ),
        1 => (
            "template <class T> static __host__ __device__ u32 apply$(T x);
             static inline __host__ __device__ u32 get$(u32 x) { return apply$(x); }",
            "template <class T> static __host__ __device__ u32 apply$(T x) { return x * @; }",
        ),
        _ => (
            "static __host__ __device__ u32 later$(u32 x);
             static inline __host__ __device__ u32 get$(u32 x) { return later$(x) + @; }",
            "static __host__ __device__ u32 later$(u32 x) { return x * @; }",
        ),
    };
    w.common(header);
    for file in w.users.clone() {
        w.source(file, source);
    }
    w.evaluate_on_both_sides("get$(x)");
}
