use super::groups::divide;
use super::*;

/// Each module is written as its stored interface, with spaces for line breaks. A leading `^`
/// marks one of another library.
fn program(archs: &[&[&str]]) -> Program {
    let unit = |(index, text): (usize, &&str)| Unit {
        id: index.to_string(),
        name: index.to_string(),
        party: usize::from(text.starts_with('^')),
        optimised: true,
    };
    let interface = |text: &&str| {
        Interface::from_bytes(text.trim_start_matches('^').replace(' ', "\n").as_bytes())
    };
    Program {
        units: archs[0].iter().enumerate().map(unit).collect(),
        interfaces: archs
            .iter()
            .map(|modules| modules.iter().map(interface).collect())
            .collect(),
    }
}

fn inputs(modules: &[&str]) -> Vec<Vec<usize>> {
    let plan = divide(
        &program(&[modules]),
        Division::Groups,
        &Constraints::default(),
    )
    .unwrap();
    plan.groups
        .into_iter()
        .map(|mut group| group.inputs.remove(0))
        .collect()
}

#[test]
fn pure_functions_are_copied() {
    assert_eq!(
        inputs(&[
            "00 ksduA fsuuF",
            "00 ksduB fsuuF",
            "00 fsduF",
            "00 fsduUnused"
        ]),
        [[0, 2], [1, 2]]
    );
}

#[test]
fn state_merges_its_users_however_it_is_reached() {
    let through_a_pure_file = [
        "00 ksduA fsuuF",
        "00 ksduB fsuuG",
        "00 fsduF fsuuG",
        "00 fsduG vldnS",
    ];
    assert_eq!(inputs(&through_a_pure_file), [[0, 1, 2, 3]]);
    assert_eq!(
        inputs(&["00 ksduA viduV", "00 ksduB", "00 ksduC viduV"]),
        [vec![0, 2], vec![1]]
    );
}

#[test]
fn pointer_takers_and_callers_merge_without_any_common_symbol() {
    let modules = [
        "00 ksduA fldmF",
        "10 ksduB",
        "00 ksduC",
        "00 ksduD cidn_ZTV1D",
    ];
    assert_eq!(inputs(&modules), [vec![0, 1, 3], vec![2]]);
    assert_eq!(inputs(&["10 ksduA", "10 ksduB"]), [[0], [1]]);
}

#[test]
fn a_weak_definition_brings_in_the_one_that_wins() {
    assert_eq!(inputs(&["00 ksduA fwduHook", "00 fsduHook"]), [[0, 1]]);
    assert_eq!(inputs(&["00 fwduHook", "00 ksduA fwduHook"]), [[0, 1]]);
    assert_eq!(
        inputs(&[
            "00 ksduA fwdu__assert_fail kiduT",
            "00 ksduB fwdu__assert_fail kiduT"
        ]),
        [[0], [1]]
    );
}

#[test]
fn a_constructor_merges_everything() {
    assert_eq!(inputs(&["00 ksduA", "01", "00 ksduB"]), [[0, 1, 2]]);
}

#[test]
fn state_in_one_arch_merges_for_all() {
    let program = program(&[
        &["00 ksduA", "00 ksduB"],
        &["00 ksduA viduV", "00 ksduB viduV"],
    ]);
    let plan = divide(&program, Division::Groups, &Constraints::default()).unwrap();
    assert_eq!(plan.groups[0].inputs, [[0, 1], [0, 1]]);
    assert_eq!(plan.groups[0].merges[0].symbol.as_deref(), Some("V"));
}

#[test]
fn a_librarys_group_is_taken_whole_and_only_for_its_state() {
    let constraints = Constraints {
        inseparable: vec![vec![1, 2]],
        ..Constraints::default()
    };
    let residents = |user: &str| {
        let program = program(&[&[user, "^00 fsduCount hsdmV", "^00 ksduK fsduPure"]]);
        divide(&program, Division::Groups, &constraints)
            .unwrap()
            .groups
            .remove(0)
            .residents
    };
    assert_eq!(residents("00 ksduA fsuuCount"), [0, 1, 2]);
    assert_eq!(residents("00 ksduA fsuuPure"), [0]);
}

#[test]
fn own_duplicates_are_found_across_groups() {
    let program = program(&[&["00 ksduA fsduF", "00 ksduB fsduF"]]);
    let duplicate = divide(&program, Division::Groups, &Constraints::default()).unwrap_err();
    assert_eq!(
        (duplicate.symbol.as_str(), duplicate.units),
        ("F", vec![0, 1])
    );
}

#[test]
fn an_interface_survives_the_cache() {
    let text = "10\nkiduA\nhlumB\nawdn";
    assert_eq!(
        Interface::from_bytes(text.as_bytes()).to_bytes(),
        text.as_bytes()
    );
}
