//! Header tracking on real folders. The tests stand in for the compiler by naming the files it read.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::directives::HeaderName::{Angled, Quoted};
use super::tracker::{SYSTEM, USER};
use super::{Clock, FolderKind, SearchFolder, SearchPath, Tracker};
use crate::engine::fixture::Package;
use crate::engine::inputs::{Fact, Stale};
use crate::engine::job::{Name, Product};

const SOURCE: &str = "src/a.hip";

fn package(files: &[(&str, &str)]) -> Package {
    let package = Package::new();
    files
        .iter()
        .for_each(|(path, text)| package.write(path, text));
    package
}

/// As for `-isystem PACKAGE/system -Ifirst -Isecond -iquote quoted`.
fn search_path(package: &Package) -> SearchPath {
    let system = package.folder().join("system");
    let folders = [
        (system.as_str(), FolderKind::System),
        ("first", FolderKind::Angled),
        ("second", FolderKind::Angled),
        ("quoted", FolderKind::Quoted),
    ];
    let folders = folders.map(|(path, kind)| SearchFolder {
        path: path.to_owned(),
        kind,
    });
    SearchPath::new(package.inputs(), folders.into())
}

/// Tracks a compile of `SOURCE` that began after the last write and also read `headers`.
fn track_with(package: &Package, headers: &[&str], flags: &[String], clock: Clock) -> Product {
    let read: Vec<String> = [&[SOURCE], headers]
        .concat()
        .into_iter()
        .map(String::from)
        .collect();
    let started = SystemTime::now() + Duration::from_secs(60);
    Tracker::new(search_path(package), flags, clock).track(Some(SOURCE), &read, started)
}

fn track(package: &Package, headers: &[&str]) -> Product {
    track_with(package, headers, &[], Clock::Real)
}

fn set(product: &Product, wanted: Name) -> &str {
    let found = product
        .input_sets
        .iter()
        .find(|(name, _)| name.0 == wanted.0);
    &found.unwrap().1.text
}

fn facts(product: &Product, name: Name) -> Vec<String> {
    let describe = |line| match Fact::parse(line).unwrap() {
        Fact::Content(path, _) => format!("read {path}"),
        Fact::Absent(path) => format!("absent {path}"),
        Fact::Present(path) => format!("present {path}"),
        Fact::Untracked(path) => format!("untracked {path}"),
        Fact::RootAt(path, _) => format!("root at {path}"),
    };
    set(product, name).lines().map(describe).collect()
}

/// What the next build says of the user's files.
fn check(package: &Package, product: &Product) -> Result<(), Stale> {
    package.inputs().check_text(set(product, USER))
}

#[test]
fn an_include_finds_what_the_compiler_would() {
    let paths = [
        "src/a.h",
        "quoted/a.h",
        "quoted/b.h",
        "second/a.h",
        "second/b.h",
        "system/a.h",
    ];
    let package = package(&paths.map(|path| (path, "")));
    let search = search_path(&package);
    let found = |name| search.resolve(name, SOURCE);
    assert_eq!(found(Quoted("a.h")).unwrap(), "src/a.h");
    assert_eq!(found(Quoted("b.h")).unwrap(), "quoted/b.h");
    assert_eq!(found(Angled("a.h")).unwrap(), "second/a.h");
    assert_eq!(found(Angled("b.h")).unwrap(), "second/b.h");
    assert_eq!(found(Angled("c.h")), None);
}

#[test]
fn a_system_folder_keeps_its_place_when_it_is_also_given_as_a_user_folder() {
    let package = package(&[("both/a.h", ""), ("user/a.h", "")]);
    let folder = |path: &str, kind| SearchFolder {
        path: path.to_owned(),
        kind,
    };
    let folders = vec![
        folder("both", FolderKind::Angled),
        folder("user", FolderKind::Angled),
        folder("both", FolderKind::System),
    ];
    let search = SearchPath::new(package.inputs(), folders);
    assert_eq!(search.resolve(Angled("a.h"), SOURCE).unwrap(), "user/a.h");
}

#[test]
fn a_compile_depends_on_its_headers_and_on_the_absence_of_those_that_would_shadow_them() {
    let package = package(&[
        (SOURCE, "#include \"lib/a.h\""),
        ("first/lib/other.h", ""),
        ("second/lib/a.h", "int a;"),
    ]);
    let product = track(&package, &["second/lib/a.h"]);
    assert_eq!(
        facts(&product, USER),
        [
            "read second/lib/a.h",
            "absent first/lib/a.h",
            "absent quoted",
            "absent src/lib"
        ]
    );
    assert!(!product.volatile);

    package.write("first/unrelated.h", "");
    assert_eq!(check(&package, &product), Ok(()));
    package.write("first/lib/a.h", "");
    let appeared = Stale::Appeared("first/lib/a.h".to_owned());
    assert_eq!(check(&package, &product), Err(appeared));
    package.write("second/lib/a.h", "long a;");
    let changed = Stale::Changed("second/lib/a.h".to_owned());
    assert_eq!(check(&package, &product), Err(changed));
}

#[test]
fn system_headers_have_a_set_of_their_own() {
    let package = package(&[(SOURCE, ""), ("first/other.h", ""), ("system/s.h", "")]);
    let product = track(&package, &[package.folder().join("system/s.h").as_str()]);
    assert!(facts(&product, USER).is_empty());
    assert_eq!(
        facts(&product, SYSTEM),
        [
            "read system/s.h",
            "absent first/s.h",
            "absent quoted",
            "absent second"
        ]
    );
}

#[test]
fn has_include_depends_on_its_answer_but_not_on_the_content() {
    let source = "#if __has_include(<yes.h>) && __has_include(<no.h>)\n#endif";
    let package = package(&[(SOURCE, source), ("first/yes.h", "")]);
    let product = track(&package, &[]);
    assert_eq!(
        facts(&product, USER),
        [
            "absent first/no.h",
            "absent second",
            "absent system",
            "present first/yes.h"
        ]
    );
    package.write("first/yes.h", "int edited;");
    assert_eq!(check(&package, &product), Ok(()));
    std::fs::remove_file(package.folder().join("first/yes.h")).unwrap();
    let gone = Stale::Gone("first/yes.h".to_owned());
    assert_eq!(check(&package, &product), Err(gone));
}

#[test]
fn a_computed_include_could_be_shadowed_beside_its_file() {
    let package = package(&[(SOURCE, "#include CONFIG"), ("first/config.h", "")]);
    assert_eq!(
        facts(&track(&package, &["first/config.h"]), USER),
        [
            "read first/config.h",
            "absent quoted",
            "absent src/config.h"
        ]
    );
}

#[test]
fn a_file_that_uses_unlisted_files_is_always_stale() {
    for source in [
        "asm(\".incbin \\\"data\\\"\");",
        "#if __has_include(MACRO)\n#endif",
    ] {
        let package = package(&[(SOURCE, source)]);
        let untracked = Stale::Untracked(SOURCE.to_owned());
        assert_eq!(check(&package, &track(&package, &[])), Err(untracked));
    }
}

#[test]
fn reading_the_clock_is_volatile_unless_the_clock_is_pinned() {
    let package = package(&[(SOURCE, ""), ("first/date.h", "auto d = __DATE__;")]);
    let flag = ["-DBUILT=__TIME__".to_owned()];
    for (clock, volatile) in [(Clock::Real, true), (Clock::Pinned, false)] {
        assert_eq!(
            track_with(&package, &["first/date.h"], &[], clock).volatile,
            volatile
        );
        assert_eq!(track_with(&package, &[], &flag, clock).volatile, volatile);
        assert!(!track_with(&package, &[], &[], clock).volatile);
    }
}

#[test]
fn a_result_is_volatile_if_it_is_unknown_what_the_compiler_read() {
    let package = package(&[(SOURCE, "")]);
    let tracker = || Tracker::new(search_path(&package), &[], Clock::Real);
    let written_after_the_start = tracker().track(Some(SOURCE), &[SOURCE.into()], UNIX_EPOCH);
    assert!(written_after_the_start.volatile);
    let nothing_listed = tracker().track(None, &[], SystemTime::now());
    assert!(nothing_listed.volatile);
    assert!(track(&package, &["first/deleted.h"]).volatile);
}
