//! A program with kernels loads two plug-ins whose kernels have the same name as its own.

use hip_tests::{Event, Project, Recording, Run, Toolchain, on_toolchains};

use super::{exported_symbols, holds, needed_libraries};

/// The literals that the kernel `stamp` stores in the host, in `one` and in `two`.
pub const STAMPS: [u32; 3] = [0x40a7_0057, 0x41b8_0a0e, 0x42c9_0b30];

/// Returns what the kernel stored, or 0 with no GPU.
///
/// Runtime 6.3 deadlocks if its handler thread first runs during `dlclose`, which waits for it
/// while holding the loader's lock. The callback makes that thread run earlier.
const LAUNCHER: &str = r#"
extern "C" unsigned launch_stamp() {
  unsigned *p = nullptr, value = 0;
  (void)hipMalloc(&p, sizeof value);
  stamp<<<1, 1>>>(p);
  (void)hipStreamAddCallback(nullptr, [](hipStream_t, hipError_t, void*) {}, nullptr, 0);
  (void)hipDeviceSynchronize();
  (void)hipMemcpy(&value, p, sizeof value, hipMemcpyDeviceToHost);
  return value;
}
"#;

const PLUGIN: &str = r#"
unsafe extern "C" { safe fn launch_stamp() -> u32; }

#[unsafe(no_mangle)]
pub extern "C" fn run() -> u32 { launch_stamp() }
"#;

const HOST: &str = r#"
use std::ffi::{CString, c_char, c_int, c_void};

unsafe extern "C" {
    fn launch_stamp() -> u32;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<extern "C" fn() -> u32>;
    fn dlclose(library: *mut c_void) -> c_int;
}

/// Global, so that a symbol which a plug-in wrongly exports would be taken by the next.
const NOW_AND_GLOBAL: c_int = 0x102;

fn main() {
    let paths = std::env::args().skip(1).map(|path| CString::new(path).unwrap());
    unsafe {
        let plugins: Vec<_> = paths.map(|path| dlopen(path.as_ptr(), NOW_AND_GLOBAL)).collect();
        assert!(plugins.iter().all(|plugin| !plugin.is_null()));
        print!("{}", std::fs::read_to_string("/proc/self/maps").unwrap());
        for plugin in plugins {
            println!("stamp {}", dlsym(plugin, c"run".as_ptr()).unwrap()());
            dlclose(plugin);
        }
        println!("stamp {}", launch_stamp());
    }
}
"#;

/// The workspace of `app` and the plug-ins `one` and `two`.
pub fn project(toolchain: Toolchain) -> Project {
    let project = Project::new(toolchain).with_shared_cache();
    project.manifest("[workspace]\nmembers = [\"one\", \"two\"]");
    project.write("src/main.rs", HOST);
    for name in ["one", "two"] {
        let script = r#"Build::new().dir("kernels").compile("kernels");"#;
        project.member(name, "[lib]\ncrate-type = [\"cdylib\"]", script);
        project.write(format!("{name}/src/lib.rs"), PLUGIN);
    }
    for (folder, stamp) in [".", "one", "two"].into_iter().zip(STAMPS) {
        project.hip(
            format!("{folder}/kernels/stamp.hip"),
            &format!("__global__ void stamp(unsigned* p) {{ *p = {stamp}; }}{LAUNCHER}"),
        );
    }
    project
}

on_toolchains!(registrations: each_plugin_registers_launches_and_unregisters_its_own_code);
fn each_plugin_registers_launches_and_unregisters_its_own_code(toolchain: Toolchain) {
    let project = project(toolchain);
    let build = project.cargo(&["build", "--workspace"]);
    let plugins = ["libone.so", "libtwo.so"].map(|name| build.artifact(name));
    let program = Recording::of(
        toolchain,
        project.command(build.executable()).args(&plugins),
    );

    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.owners[1..], plugins);
    for (bundle, stamp) in program.bundles.iter().zip(STAMPS) {
        assert!(holds(&bundle.code_object("gfx90a").bytes, stamp));
    }
    let steps = program.events.iter().map(|event| match event {
        Event::Register(bundle) => format!("+{bundle}"),
        Event::Launch(kernel) => format!("run{}", kernel.bundle),
        Event::Unregister(bundle) => format!("-{bundle}"),
    });
    assert_eq!(
        steps.collect::<Vec<_>>().join(" "),
        "+0 +1 +2 run1 -1 run2 -2 run0 -0"
    );

    // A loaded file has one mapping of its start.
    let is_runtime = |line: &&str| line.contains("libamdhip64") && line.contains(" 00000000 ");
    assert_eq!(program.ran.stdout.lines().filter(is_runtime).count(), 1);
    for plugin in &plugins {
        assert!(
            needed_libraries(plugin)
                .iter()
                .any(|name| name.starts_with("libamdhip64"))
        );
        assert_eq!(exported_symbols(plugin), ["run"]);
    }

    let mut simulated = toolchain.simulate("gfx90a", build.executable());
    let output = simulated.args(&plugins).run().stdout;
    let stamps = output
        .lines()
        .filter_map(|line| line.strip_prefix("stamp "));
    let [host, one, two] = STAMPS.map(|stamp| stamp.to_string());
    assert_eq!(stamps.collect::<Vec<_>>(), [one, two, host]);
}
