//! The tests that need a GPU, as a program that needs no Rust to run:
//! `gpu-tests [--require-gpu] [FILTER]`.
//!
//! The plug-ins must lie beside it. With no GPU, every test is reported as skipped, which
//! `--require-gpu` makes a failure.

mod cases;
mod launch;
#[cfg(feature = "module")]
mod module;

use std::env;
use std::process::ExitCode;

use example_project::gpu;

type Verdict = Result<(), Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let mut arguments = env::args().skip(1).peekable();
    let requires_gpu = arguments.next_if_eq("--require-gpu").is_some();
    let filter = arguments.next().unwrap_or_default();
    let chosen: Vec<_> = cases::ALL
        .iter()
        .filter(|(name, _)| name.contains(&filter))
        .collect();
    let gpu = gpu::name();
    let built_for = concat!(env!("HIP_BUILD_PLATFORM"), " ", env!("HIP_BUILD_ARCHS"));
    match &gpu {
        Ok(name) => println!("built for {built_for}, running on {name}"),
        Err(error) => println!("built for {built_for}, and there is no GPU ({error})"),
    }

    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for (name, test) in chosen {
        let (count, word) = match gpu.is_ok().then(test) {
            Some(Ok(())) => (&mut passed, "ok".into()),
            Some(Err(error)) => (&mut failed, format!("FAILED: {error}")),
            None => (&mut skipped, "skipped: no GPU".into()),
        };
        *count += 1;
        println!("test {name} ... {word}");
    }
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    ExitCode::from(u8::from(failed > 0 || (requires_gpu && gpu.is_err())))
}
