use super::*;

const KEYS: [&str; 4] = ["package", "metadata", "hip", "archs"];

fn file(text: &str) -> TomlFile {
    TomlFile::parse("Cargo.toml".into(), text.to_owned()).unwrap()
}

fn with_words(text: &str, words: &str) -> String {
    let words: Vec<String> = words.split(' ').map(str::to_owned).collect();
    let mut file = file(text);
    set_words(file.value_mut(&KEYS, new_array(&words)).unwrap(), &words);
    file.text()
}

#[test]
fn a_list_keeps_its_layout() {
    let lines = "[ # why\n  \"a\", # A\n  # about b\n  \"b\", # B\n]";
    for (before, words, after) in [
        (r#"["a"]  # why"#, "a b", r#"["a", "b"]  # why"#),
        (r#"[ 'A', 'b' ]"#, "a b c", r#"[ 'A', 'b', "c" ]"#),
        (r#"["a", "b", "c"]"#, "b", r#"["b"]"#),
        (r#"["a"]"#, "b", r#"["b"]"#),
        ("[]", "a b", r#"["a", "b"]"#),
        (r#"["a b c", "a"]"#, "a c", r#"["a c"]"#),
        (r#""a; b" # why"#, "b c", r#""b; c" # why"#),
        ("',a,,b;'", "a b", "',a,,b;'"),
        (
            lines,
            "a b c",
            "[ # why\n  \"a\", # A\n  # about b\n  \"b\", # B\n  \"c\",\n]",
        ),
        (lines, "b", "[ # why\n  # about b\n  \"b\", # B\n]"),
        (lines, "a", "[ # why\n  \"a\", # A\n  # about b\n]"),
        ("[\n\t\"a\" # A\n]", "a b", "[\n\t\"a\", # A\n\t\"b\"\n]"),
        ("[\n\t\"a\", # A\n\t\"b\" # B\n]", "a", "[\n\t\"a\" # A\n]"),
    ] {
        let manifest = |list| format!("[package.metadata.hip]\narchs = {list}\n\n[lib]\n");
        assert_eq!(with_words(&manifest(before), words), manifest(after));
    }
}

#[test]
fn a_new_list_is_written_as_its_table_is() {
    for (before, after) in [
        (
            "[package]\nname = 'p'\n\n[lib]\n",
            "[package]\nname = 'p'\n\n[package.metadata.hip]\narchs = [\"a\"]\n\n[lib]\n",
        ),
        (
            "[package]\nname = 'p'",
            "[package]\nname = 'p'\n\n[package.metadata.hip]\narchs = [\"a\"]\n",
        ),
        (
            "[package]\nmetadata = { x = 1 }\n",
            "[package]\nmetadata = { x = 1, hip = { archs = [\"a\"] } }\n",
        ),
        (
            "[package]\nmetadata.x = 1\n",
            "[package]\nmetadata.x = 1\nmetadata.hip.archs = [\"a\"]\n",
        ),
        (
            "[package.metadata.hip.arch-sets]\n",
            "[package.metadata.hip]\narchs = [\"a\"]\n[package.metadata.hip.arch-sets]\n",
        ),
    ] {
        assert_eq!(with_words(before, "a"), after);
    }
}

#[test]
fn line_ends_and_the_byte_order_mark_stay() {
    let manifest =
        |list| format!("\u{feff}# unix\n[package.metadata.hip]\r\narchs = [\r\n{list}]\r\n[lib]");
    assert_eq!(
        with_words(&manifest("  'a',\r\n"), "a b"),
        manifest("  'a',\r\n  \"b\",\r\n")
    );
}

#[test]
fn removing_a_key_leaves_the_comments_above_it() {
    for (before, after) in [
        (
            "[package.metadata.hip]\n# why\narchs = [\n'a']\nx = 1\n",
            "[package.metadata.hip]\n# why\nx = 1\n",
        ),
        (
            "[package]\nmetadata.hip = { archs = 'a', x = 1 }\n",
            "[package]\nmetadata.hip = { x = 1 }\n",
        ),
        ("[lib]\n", "[lib]\n"),
    ] {
        let mut file = file(before);
        file.remove(&KEYS).unwrap();
        assert_eq!(file.text(), after);
    }
}

#[cfg(unix)]
#[test]
fn saving_keeps_links_and_permissions_and_spares_a_read_only_file() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [real, link] = ["real", "link"].map(|name| files::utf8(folder.path().join(name)).unwrap());
    fs::write(&real, "").unwrap();
    symlink(&real, &link).unwrap();
    let add = |key, mode| {
        fs::set_permissions(&real, fs::Permissions::from_mode(mode)).unwrap();
        let mut file = TomlFile::open(&link).unwrap();
        file.value_mut(&[key], 1.into()).unwrap();
        file.save()
    };
    assert!(add("a", 0o600).unwrap());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(add("b", 0o400).is_err());
    assert_eq!(fs::read_to_string(&real).unwrap(), "a = 1\n");
}
