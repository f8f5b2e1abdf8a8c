use hip_toolchain::format::bitcode::{Address, Kind, Linkage, Module, Symbol};

use super::*;
use crate::ids::{ArchId, FlagSetId, Id, LibraryId, UnitId};

/// A file's device code, built up from what its source would say.
#[derive(Clone)]
struct File {
    name: &'static str,
    library: LibraryId,
    optimised: bool,
    module: Module,
}

fn file(name: &'static str) -> File {
    File {
        name,
        library: LibraryId::OWN,
        optimised: true,
        module: Module::default(),
    }
}

/// A file with a kernel of its own name.
fn kernel_file(name: &'static str) -> File {
    file(name).defines(Linkage::Strong, Kind::Kernel, name)
}

impl File {
    fn defines(mut self, linkage: Linkage, kind: Kind, name: &str) -> Self {
        self.module.symbols.push(Symbol {
            name: name.to_owned(),
            kind,
            linkage,
            defined: true,
            address: Address::UnusedHere,
        });
        self.module.sizes.push(100);
        self
    }

    /// Gives the last symbol a size.
    fn of_kib(mut self, kib: u64) -> Self {
        *self.module.sizes.last_mut().unwrap() = kib << 10;
        self
    }

    fn inline_table(self, name: &str, kib: u64) -> Self {
        self.defines(Linkage::Inline, Kind::Constant, name)
            .of_kib(kib)
    }

    fn function(self, name: &str) -> Self {
        self.defines(Linkage::Strong, Kind::Function, name)
    }

    fn weak_function(self, name: &str) -> Self {
        self.defines(Linkage::Weak, Kind::Function, name)
    }

    fn inline_variable(self, name: &str) -> Self {
        self.defines(Linkage::Inline, Kind::Variable, name)
    }

    fn static_variable(self, name: &str) -> Self {
        self.defines(Linkage::Local, Kind::Variable, name)
    }

    fn calls(self, name: &str) -> Self {
        self.function(name)
            .edit_last(|symbol| symbol.defined = false)
    }

    fn takes_address_of_static_function(self, name: &str) -> Self {
        self.defines(Linkage::Local, Kind::Function, name)
            .edit_last(|symbol| symbol.address = Address::MayMatter)
    }

    fn calls_through_a_pointer(mut self) -> Self {
        self.module.calls_indirectly = true;
        self
    }

    fn has_a_constructor(self) -> Self {
        self.defines(Linkage::Weak, Kind::Variable, "llvm.global_ctors")
    }

    fn of_a_dependency(mut self) -> Self {
        self.library = LibraryId::from_index(1);
        self
    }

    fn unoptimised(mut self) -> Self {
        self.optimised = false;
        self
    }

    fn edit_last(mut self, edit: fn(&mut Symbol)) -> Self {
        edit(self.module.symbols.last_mut().unwrap());
        self
    }
}

/// Takes the same files once for each arch.
fn program(archs: &[&[File]]) -> Program {
    let mut program = Program::new(archs.len());
    for (index, file) in archs[0].iter().enumerate() {
        let unit = Unit {
            cuid: file.name.to_owned(),
            name: file.name.to_owned(),
            library: file.library,
            flag_set: FlagSetId::OWN,
            source: Some(index),
            left_out: Vec::new(),
            optimised: file.optimised,
        };
        let interface = |files: &&[File]| Interface::of(files[index].module.clone());
        program.add(unit, archs.iter().map(interface).collect());
    }
    program
}

fn names(program: &Program, units: &[UnitId]) -> String {
    let names: Vec<&str> = units
        .iter()
        .map(|&unit| &*program.unit(unit).name)
        .collect();
    names.join(" ")
}

fn unit(program: &Program, name: &str) -> UnitId {
    program.unit_with_cuid(name).unwrap()
}

/// The names of the files that each group links.
fn links_with(program: &Program, strategy: Strategy, constraints: &Constraints) -> Vec<String> {
    let grouping = divide(program, strategy, constraints).unwrap();
    let inputs = |group: &Group| names(program, &group.inputs[ArchId::FIRST]);
    grouping.values().map(inputs).collect()
}

fn links(files: &[File]) -> Vec<String> {
    links_with(
        &program(&[files]),
        Strategy::Groups,
        &Constraints::default(),
    )
}

fn first_group(program: &Program, constraints: &Constraints) -> Group {
    let grouping = divide(program, Strategy::Groups, constraints).unwrap();
    grouping.values().next().unwrap().clone()
}

#[test]
fn pure_functions_are_copied() {
    let files = [
        kernel_file("a").calls("square"),
        kernel_file("b").calls("square"),
        file("math").function("square"),
        file("unused").function("cube"),
    ];
    assert_eq!(links(&files), ["a math", "b math"]);
}

#[test]
fn state_merges_its_users_however_it_is_reached() {
    let through_a_pure_file = [
        kernel_file("a").calls("wrap"),
        kernel_file("b").calls("count"),
        file("wrapper").function("wrap").calls("count"),
        file("counter").function("count").static_variable("total"),
    ];
    assert_eq!(links(&through_a_pure_file), ["a b wrapper counter"]);

    let through_a_header = [
        kernel_file("a").inline_variable("total"),
        kernel_file("b"),
        kernel_file("c").inline_variable("total"),
    ];
    assert_eq!(links(&through_a_header), ["a c", "b"]);
}

#[test]
fn a_file_with_kernels_is_never_copied() {
    let files = [
        kernel_file("a").calls("square"),
        kernel_file("b").function("square"),
    ];
    assert_eq!(links(&files), ["a b"]);
    let group = first_group(&program(&[&files]), &Constraints::default());
    assert_eq!(group.merges[0].cause, Cause::HasKernels);
}

#[test]
fn pointer_takers_and_callers_merge_without_any_common_symbol() {
    let files = [
        kernel_file("taker").takes_address_of_static_function("hook"),
        kernel_file("caller").calls_through_a_pointer(),
        kernel_file("neither"),
        kernel_file("virtual").defines(Linkage::Inline, Kind::Constant, "_ZTV5Shape"),
    ];
    assert_eq!(links(&files), ["taker caller virtual", "neither"]);

    let only_callers = ["a", "b"].map(|name| kernel_file(name).calls_through_a_pointer());
    assert_eq!(links(&only_callers), ["a", "b"]);
}

#[test]
fn addresses_in_unoptimised_code_count_only_if_something_calls_through_a_pointer() {
    let [a, b] = ["a", "b"].map(|name| {
        kernel_file(name)
            .takes_address_of_static_function("f")
            .unoptimised()
    });
    assert_eq!(links(&[a.clone(), b.clone()]), ["a", "b"]);
    assert_eq!(links(&[a, b.calls_through_a_pointer()]), ["a b"]);
}

#[test]
fn a_weak_definition_brings_in_the_one_that_wins() {
    let user = kernel_file("a").weak_function("hook");
    let strong = file("strong").function("hook");
    assert_eq!(links(&[user.clone(), strong]), ["a strong"]);
    let earlier = file("earlier").weak_function("hook");
    assert_eq!(links(&[earlier, user]), ["earlier a"]);
}

#[test]
fn what_headers_define_in_every_file_ties_none_together() {
    let files = ["a", "b"].map(|name| {
        kernel_file(name).weak_function("__assert_fail").defines(
            Linkage::Inline,
            Kind::Kernel,
            "template_kernel",
        )
    });
    assert_eq!(links(&files), ["a", "b"]);

    let [a, b] = files;
    assert_eq!(links(&[a.static_variable("total"), b]), ["a b"]);
}

#[test]
fn a_constructor_merges_everything() {
    let files = [
        kernel_file("a"),
        file("setup").has_a_constructor(),
        kernel_file("b"),
    ];
    assert_eq!(links(&files), ["a setup b"]);
}

#[test]
fn the_other_strategies_link_all_own_files_or_each_alone() {
    let program = program(&[&[
        kernel_file("a").calls("square"),
        kernel_file("b"),
        file("math").function("square"),
        kernel_file("unrelated").of_a_dependency(),
    ]]);
    let links = |strategy| links_with(&program, strategy, &Constraints::default());
    assert_eq!(links(Strategy::Whole(Cause::GroupsOff)), ["a b math"]);
    assert_eq!(links(Strategy::PerFile), ["a", "b"]);
}

#[test]
fn a_file_that_registers_gets_a_group_without_any_kernel() {
    let program = program(&[&[kernel_file("a"), file("host-only")]]);
    let constraints = Constraints {
        registering: vec![unit(&program, "host-only")],
        ..Constraints::default()
    };
    assert_eq!(
        links_with(&program, Strategy::Groups, &constraints),
        ["a", "host-only"]
    );
}

#[test]
fn state_in_one_arch_merges_for_all() {
    let without_state = ["a", "b"].map(kernel_file);
    let with_state = without_state
        .clone()
        .map(|file| file.inline_variable("total"));
    let program = program(&[&without_state, &with_state]);
    let group = first_group(&program, &Constraints::default());
    let inputs: Vec<String> = group
        .inputs
        .values()
        .map(|units| names(&program, units))
        .collect();
    assert_eq!(inputs, ["a b", "a b"]);
    assert_eq!(group.merges[0].cause, Cause::State);
    assert_eq!(group.merges[0].symbol.as_deref(), Some("total"));
}

#[test]
fn a_librarys_group_is_taken_whole_and_only_for_its_state() {
    let owned_by_caller_of = |function: &str| {
        let counter = file("counter").function("count");
        let counter = counter.defines(Linkage::Strong, Kind::HostVisible, "total");
        let program = program(&[&[
            kernel_file("a").calls(function),
            counter.of_a_dependency(),
            kernel_file("math").function("square").of_a_dependency(),
        ]]);
        let constraints = Constraints {
            existing_groups: vec![vec![unit(&program, "counter"), unit(&program, "math")]],
            ..Constraints::default()
        };
        names(&program, &first_group(&program, &constraints).owned)
    };
    assert_eq!(owned_by_caller_of("count"), "a counter math");
    assert_eq!(owned_by_caller_of("square"), "a");
}

#[test]
fn own_duplicates_are_found_across_groups() {
    let [a, b] = ["a", "b"].map(|name| kernel_file(name).function("square"));
    let both_own = program(&[&[a.clone(), b.clone()]]);
    let duplicate = divide(&both_own, Strategy::Groups, &Constraints::default()).unwrap_err();
    assert_eq!(duplicate.symbol, "square");
    assert_eq!(names(&both_own, &duplicate.units), "a b");

    assert_eq!(links(&[a, b.of_a_dependency()]), ["a"]);
}

#[test]
fn an_interface_survives_the_cache() {
    let file = (file("a").defines(Linkage::Inline, Kind::Kernel, "fill"))
        .defines(Linkage::Local, Kind::HostVisible, "total")
        .defines(Linkage::Weak, Kind::Alias, "")
        .edit_last(|symbol| symbol.address = Address::NeverMatters)
        .takes_address_of_static_function("hook")
        .inline_table("Table of 2", 2)
        .calls("square");
    for file in [
        file.clone().calls_through_a_pointer(),
        file.has_a_constructor(),
    ] {
        let interface = Interface::of(file.module);
        assert_eq!((interface.symbols.len(), interface.mergeable.len()), (6, 1));
        assert_eq!(Interface::from_bytes(&interface.to_bytes()), interface);
    }
}

#[test]
fn a_shared_array_is_copied_to_its_users_and_defined_once() {
    let defines_tile = |name| file(name).defines(Linkage::Strong, Kind::Shared, "tile");
    let uses_tile = |name| {
        let file = kernel_file(name).defines(Linkage::Strong, Kind::Shared, "tile");
        file.edit_last(|symbol| (symbol.defined, symbol.address) = (false, Address::MayMatter))
    };
    assert_eq!(
        links(&[uses_tile("a"), uses_tile("b"), defines_tile("t")]),
        ["a t", "b t"]
    );
    // Without a definition, it is dynamic shared memory.
    assert_eq!(links(&[uses_tile("a"), uses_tile("b")]), ["a", "b"]);

    let twice = program(&[&[uses_tile("a"), defines_tile("t"), defines_tile("u")]]);
    let duplicate = divide(&twice, Strategy::Groups, &Constraints::default()).unwrap_err();
    assert_eq!(duplicate.symbol, "tile");
}

#[test]
fn a_weak_function_resolves_to_its_first_definition_whatever_its_name() {
    let both = |name| {
        [
            kernel_file("a").weak_function(name),
            kernel_file("b").weak_function(name),
        ]
    };
    assert_eq!(links(&both("__hook")), ["a b"]);
    for name in ["__assert_fail", "abort", "malloc"] {
        assert_eq!(links(&both(name)), ["a", "b"]);
    }
}

#[test]
fn the_bounds_of_a_section_need_every_file() {
    let files = [
        kernel_file("a").calls("__stop_table"),
        kernel_file("b"),
        file("rows"),
    ];
    assert_eq!(links(&files), ["a b rows"]);
}

#[test]
fn host_code_gets_the_bundle_that_has_what_it_registers() {
    let with_instance = |file: File| file.defines(Linkage::Inline, Kind::Kernel, "fill<int>");
    let files = [
        kernel_file("a"),
        with_instance(kernel_file("b")),
        with_instance(kernel_file("c")),
    ];
    let program = program(&[&files]);
    let registers_it = |name| {
        (
            unit(&program, name),
            vec![name.to_owned(), "fill<int>".to_owned()],
        )
    };
    let constraints = Constraints {
        registered_elsewhere: registered_elsewhere(&program, &["a", "b", "c"].map(registers_it)),
        ..Constraints::default()
    };
    assert_eq!(
        links_with(&program, Strategy::Groups, &constraints),
        ["a b", "c"]
    );
    assert!(
        !constraints.suit(&divide(&program, Strategy::Groups, &Constraints::default()).unwrap())
    );
    assert!(constraints.suit(&divide(&program, Strategy::Groups, &constraints).unwrap()));
}

/// `count` files, each with a kernel of `kib` KiB and what `more` adds.
fn kernel_files(count: usize, kib: u64, more: fn(File) -> File) -> Vec<File> {
    let one = |index| more(kernel_file(format!("k{index}").leak()).of_kib(kib));
    (0..count).map(one).collect()
}

#[test]
fn a_large_table_is_not_repeated_wherever_it_comes_from() {
    let mut over_a_file = kernel_files(20, 1, |file| file.calls("look_up"));
    over_a_file.push(
        (file("t").function("look_up"))
            .defines(Linkage::Local, Kind::Constant, "rows")
            .of_kib(1024),
    );
    over_a_file.push(kernel_file("apart"));
    let groups = links(&over_a_file);
    assert_eq!((groups.len(), &*groups[1]), (2, "apart"));

    let from_a_header = |kib| kernel_files(20, kib, |file| file.inline_table("rows", 64));
    assert_eq!(links(&from_a_header(1)).len(), 2);
    // Beside that much code, the copies hardly count.
    assert_eq!(links(&from_a_header(100)).len(), 20);
}

#[test]
fn a_large_inline_function_is_not_repeated() {
    let with_it = |file: File| {
        file.defines(Linkage::Inline, Kind::Function, "big")
            .of_kib(200)
    };
    assert_eq!(links(&kernel_files(8, 1, with_it)).len(), 1);
    let with_hips = |file: File| file.weak_function("__assert_fail").of_kib(200);
    assert_eq!(links(&kernel_files(8, 1, with_hips)).len(), 8);
}

#[test]
fn a_helper_relinks_many_groups_only_if_they_are_worth_a_link_each() {
    let count_with = |kib| {
        let mut files = kernel_files(60, kib, |file| file.calls("help"));
        files.push(file("helper").function("help"));
        links(&files).len()
    };
    assert_eq!([count_with(0), count_with(20)], [8, 60]);
}

#[test]
fn the_price_merges_no_groups_that_must_stay_apart() {
    let with_table = |file: File| file.inline_table("rows", 1024);
    let files = [
        with_table(kernel_file("a")),
        with_table(kernel_file("b")).static_variable("total"),
        with_table(kernel_file("c")),
    ];
    for (optional_merges, expected) in [
        (OptionalMerges::Any, &["a b c"][..]),
        (OptionalMerges::WithoutState, &["a c", "b"]),
        (OptionalMerges::None, &["a", "b", "c"]),
    ] {
        let constraints = Constraints {
            optional_merges,
            ..Constraints::default()
        };
        let found = links_with(&program(&[&files]), Strategy::Groups, &constraints);
        assert_eq!(found, expected);
    }

    let with_a_clash = [
        with_table(kernel_file("a")).calls("left"),
        with_table(kernel_file("b")).calls("right"),
        file("l").function("left").function("f").of_a_dependency(),
        file("r").function("right").function("f").of_a_dependency(),
    ];
    assert_eq!(links(&with_a_clash), ["a l", "b r"]);
}

#[test]
fn each_module_takes_what_a_linker_would_from_an_archive_of_the_other_sources() {
    let modules = |files: &[File]| {
        let program = program(&[files]);
        let inputs = |group: &Group| names(&program, &group.inputs[ArchId::FIRST]);
        one_for_each_source(&program, true).map(|all| Vec::from_iter(all.values().map(inputs)))
    };
    let mut files = vec![
        kernel_file("a").calls("f"),
        kernel_file("b").function("g").static_variable("own"),
        file("f").function("f").function("g"),
    ];
    assert_eq!(modules(&files).unwrap(), ["a f", "b", "f"]);
    files.push(kernel_file("c").calls("g"));
    assert!(matches!(modules(&files), Err(Conflict::Duplicate(it)) if it.symbol == "g"));
    files[3] = kernel_file("c").calls("b");
    assert!(matches!(modules(&files), Err(Conflict::State { variable, .. }) if variable == "own"));
}
