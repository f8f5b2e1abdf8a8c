//! Real sccache on a real Redis, and real ccache.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use hip_tests::{JobKind, Project, Run, Toolchain, command, on_toolchains};

use super::NOTHING;

/// A server on a loopback port, which ends with the test.
struct Server {
    process: Child,
    port: u16,
}

impl Server {
    fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let process = command(port).stdout(Stdio::null()).spawn().unwrap();
        let mut server = Self { process, port };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(
                server.process.try_wait().unwrap(),
                None,
                "the server has ended"
            );
            sleep(Duration::from_millis(20));
        }
        server
    }

    fn redis() -> Self {
        Self::start(|port| {
            let mut redis = command("redis-server");
            redis.args([
                "--bind",
                "127.0.0.1",
                "--save",
                "",
                "--port",
                &port.to_string(),
            ]);
            redis
        })
    }

    /// A daemon for this project alone, as on a machine of its own.
    fn sccache(project: &mut Project, redis: &Self) -> Self {
        project.write("../sccache.toml", "");
        project.env("SCCACHE_CONF", project.path("../sccache.toml"));
        project.env("SCCACHE_DIR", project.path("../sccache"));
        project.env(
            "SCCACHE_REDIS_ENDPOINT",
            format!("tcp://127.0.0.1:{}", redis.port),
        );
        Self::start(|port| {
            let mut sccache = project
                .env("SCCACHE_SERVER_PORT", port.to_string())
                .command("sccache");
            sccache
                .env("SCCACHE_START_SERVER", "1")
                .env("SCCACHE_NO_DAEMON", "1");
            sccache
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// One file with the real HIP header, so two passes.
fn one_file(toolchain: Toolchain) -> Project {
    let project = Project::new(toolchain);
    project.write("value.h", "constexpr int value = 1;");
    project.hip(
        "kernels/a.hip",
        "#include \"../value.h\"\n__global__ void a(int* p) { *p = value; }",
    );
    project
}

fn sccache_hits_and_misses(project: &Project) -> [u64; 2] {
    let stats = project
        .command("sccache")
        .args(["--show-stats", "--stats-format=json"])
        .run()
        .json();
    assert!(
        stats["cache_location"].as_str().unwrap().contains("redis"),
        "{stats:#}"
    );
    assert_eq!(stats["stats"]["requests_not_cacheable"], 0, "{stats:#}");
    ["cache_hits", "cache_misses"].map(|kind| {
        let by_language = stats["stats"][kind]["counts"].as_object().unwrap();
        by_language.values().flat_map(|count| count.as_u64()).sum()
    })
}

on_toolchains!([system, rocm7]: sccache_serves_a_second_checkout_from_redis);
fn sccache_serves_a_second_checkout_from_redis(toolchain: Toolchain) {
    let redis = Server::redis();
    let mut first = one_file(toolchain);
    first.env("HIP_BUILD_LAUNCHER", "sccache");
    let mut second = first.checkout();
    let _daemons = [
        Server::sccache(&mut first, &redis),
        Server::sccache(&mut second, &redis),
    ];

    let cold = first.build();
    assert_eq!(cold.jobs(JobKind::Precompile), NOTHING);
    assert_eq!(sccache_hits_and_misses(&first), [0, 2]);

    let warm = second.build();
    assert_eq!(sccache_hits_and_misses(&second), [2, 0]);
    assert!(warm.archive() == cold.archive());
    warm.record().assert_complete(&["gfx90a"]);

    // A hit must still tell us the headers.
    let edited = second.replace("value.h", "1", "2").build();
    assert!(edited.archive() != cold.archive());
}

#[test]
fn sccache_is_taken_from_rustc_wrapper_and_other_wrappers_are_not() {
    let mut project = super::light();
    let log = project.path("../log").display().to_string();
    let body = format!("echo \"$0 $*\" >>'{log}'\nexec \"$@\"");
    let compiles = |project: &Project| {
        project.write("../log", "").touch("kernels/b.hip").build();
        project.read("../log").matches("kernels/a.hip").count()
    };
    project.env("HIP_BUILD_NO_CACHE", "1");
    assert_eq!(
        compiles(project.env("RUSTC_WRAPPER", project.script("../other", &body))),
        0
    );
    assert_eq!(
        compiles(project.env("RUSTC_WRAPPER", project.script("../sccache", &body))),
        2
    );
    assert_eq!(compiles(project.env("HIP_BUILD_LAUNCHER", "none")), 0);

    project.unset("RUSTC_WRAPPER").unset("HIP_BUILD_LAUNCHER");
    let call = format!(".launcher({:?}).compile", project.path("../other"));
    assert_eq!(compiles(project.replace("build.rs", ".compile", &call)), 2);
}

#[test]
fn ccache_serves_a_second_checkout() {
    let mut first = one_file(Toolchain::System);
    first.env("HIP_BUILD_LAUNCHER", "ccache");
    first.env("CCACHE_DIR", first.path("../ccache"));
    let hits = || {
        let stats = first.command("ccache").arg("--print-stats").run().stdout;
        let counts = stats
            .lines()
            .filter_map(|line| line.split_once("_cache_hit\t"));
        counts
            .map(|(_, count)| count.parse::<u64>().unwrap())
            .sum::<u64>()
    };
    let cold = first.build().archive();
    assert_eq!(hits(), 0);

    let second = first.checkout();
    assert!(second.build().archive() == cold);
    assert_eq!(hits(), 2);
    assert!(second.replace("value.h", "1", "2").build().archive() != cold);
}
