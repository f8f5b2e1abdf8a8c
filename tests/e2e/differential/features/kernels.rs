//! Kernels of each linkage, and the ways to launch them.

use crate::differential::program::{File, Writer};

const INPUT: &str = "u32 x = out[0];";

impl Writer {
    /// Has a kernel of each user print an expression of the number `x`.
    pub fn evaluate(&mut self, expression: &str) {
        for file in self.users.clone() {
            self.evaluate_in(file, expression);
        }
    }

    pub fn evaluate_in(&mut self, file: File, expression: &str) {
        self.run(file, "1, 1", &format!("out[1] = {expression};"));
    }

    /// Has the host and a kernel of each user print an expression of the number `x`.
    pub fn evaluate_on_both_sides(&mut self, expression: &str) {
        for file in self.users.clone() {
            self.evaluate_in(file, expression);
            self.step(file, &format!("u32 x = cells[0]; cells[1] = {expression};"));
        }
    }

    /// Runs statements in a kernel of some kind, in which `out` is the host's `cells`.
    pub fn run(&mut self, file: File, configuration: &str, statements: &str) {
        let name = self.fresh_name("kernel");
        let body = format!("(u32* out) {{ {INPUT} {statements} }}");
        let plain = format!("__global__ void {name}{body}");
        let mut launch = format!("{name}<<<{configuration}>>>(cells);");
        let definition = match self.rng.u8(..10) {
            0 => format!("static {plain}"),
            1 => format!("namespace {{ {plain} }}"),
            2 => format!("extern \"C\" {plain}"),
            3 => format!("template <class T = int> {plain}"),
            4 => format!("__attribute__((amdgpu_flat_work_group_size(1, 128))) {plain}"),
            5 => {
                launch = format!("{name}<<<{configuration}>>>([] __device__ {body}, cells);");
                format!("template <class F> __global__ void {name}(F f, u32* out) {{ f(out); }}")
            }
            _ => plain,
        };
        self.source(file, &definition);
        self.step(file, &launch);
    }

    /// Launches a kernel from a file's host code, which its device pass may not even see.
    fn launch(&mut self, file: File, kernel: &str) {
        let launch = match self.one_in(3) {
            true => format!(
                "void* arguments[] = {{&cells}}; void (*kernel)(u32*) = {kernel};
                 cells[3] = hipLaunchKernel((const void*)kernel, 1, 1, arguments, 0, nullptr);"
            ),
            false => format!("{kernel}<<<1, 1>>>(cells);"),
        };
        match self.rng.bool() {
            true => self.step(
                file,
                &format!("#ifndef __HIP_DEVICE_COMPILE__\n{launch}\n#endif"),
            ),
            false => self.step(file, &launch),
        }
    }
}

pub fn kernel_of_another_file(w: &mut Writer) {
    let prefix = w.pick(&["", "", "extern \"C\""]);
    let head = format!("{prefix} __global__ void remote$(u32* out)");
    w.common(&format!("{head};"));
    let owner = w.any_user();
    w.source(owner, &format!("{head} {{ out[1] = out[0] * @; }}"));
    let launcher = w.any_file();
    w.launch(launcher, "remote$");
}

pub fn kernel_template(w: &mut Writer) {
    let head = "template <class T> __global__ void fill$(u32* out)";
    let definition = format!("{head} {{ out[1] = out[0] * @ + sizeof(T); }}");
    let instance = "template __global__ void fill$<short>(u32*);";
    let owner = w.any_user();
    match w.rng.u8(..4) {
        0 => {
            w.share(&format!("{head};"));
            w.source(owner, &definition);
        }
        1 => w.share(&format!("{definition}\nextern {instance}")),
        _ => w.share(&definition),
    }
    w.source(owner, instance);
    for file in w.involved() {
        w.launch(file, "fill$<short>");
    }
}

/// A parameter whose layout depends on the host's CPU.
pub fn parameter_layout(w: &mut Writer) {
    let last = w.pick(&["u32", "char", "double", "long"]);
    w.share(&format!(
        "#ifdef __AVX__
         #define ALIGNMENT$ 32
         #else
         #define ALIGNMENT$ 8
         #endif
         struct Parameters$ {{ char tag; alignas(ALIGNMENT$) u32 weights[3]; {last} last; }};"
    ));
    let file = w.any_user();
    w.source(
        file,
        "__global__ void weigh$(char first, Parameters$ p, u32* out) {
           out[1] = first + p.tag; out[2] = p.weights[1]; out[3] = p.last;
         }",
    );
    w.step(
        file,
        "weigh$<<<1, 1>>>(1, Parameters${2, {@, @, @}, 9}, cells);",
    );
}
