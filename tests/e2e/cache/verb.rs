//! `cargo hip cache`.

use hip_tests::{JobKind, Project, Toolchain, assert_json_shape, files_under};

#[test]
fn the_cache_is_shown_pruned_and_cleared_and_foreign_files_stay() {
    let mut project = Project::new(Toolchain::System);
    let cache = |project: &Project, words: &[&str]| {
        project.cargo_hip(&[&["cache", "--json"], words].concat())
    };
    assert!(cache(&project, &[]).succeeded().json()["path"].is_null());
    cache(&project, &["clear"])
        .failed()
        .assert_says(&["`HIP_BUILD_CACHE` is not set"]);

    let folder = project.path("../cache");
    project
        .env("HIP_BUILD_CACHE", &folder)
        .env("HIP_BUILD_FORCE_PCH", "1")
        .hip("kernels/a.hip", "__global__ void k() {}")
        .build();
    let full = cache(&project, &[]).succeeded().json();
    assert_json_shape("cache", &[&full]);
    let number = |json: &serde_json::Value, key: &str| json[key].as_u64().unwrap();
    assert!(number(&full, "bytes") > 1 << 20);
    assert_eq!(number(&full, "limit_bytes"), 5 << 30);

    let pruned = cache(&project, &["prune", "--max-size", "1M"])
        .succeeded()
        .json();
    assert!(number(&pruned, "bytes") <= 1 << 20);
    assert_eq!(
        number(&pruned, "bytes") + number(&pruned, "removed_bytes"),
        number(&full, "bytes")
    );
    cache(&project, &["prune", "--max-size", "lots"])
        .failed()
        .assert_says(&["not a size"]);

    let store = std::path::Path::new(full["path"].as_str().unwrap());
    let foreign = [folder.join("notes.txt"), store.join("blobs/notes.txt")];
    foreign
        .iter()
        .for_each(|path| _ = project.write(path, "mine"));
    assert_eq!(
        number(&cache(&project, &["clear"]).succeeded().json(), "files"),
        0
    );
    assert!(foreign.iter().all(|path| path.exists()));
    assert!(
        files_under(&folder)
            .iter()
            .all(|file| file.metadata().unwrap().len() < 10)
    );
    assert_eq!(
        project
            .touch("kernels/a.hip")
            .build()
            .jobs(JobKind::Device)
            .len(),
        1
    );
}
