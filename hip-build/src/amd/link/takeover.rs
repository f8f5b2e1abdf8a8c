//! Decides what a crate really shares with its device libraries.
//!
//! Link groups are made of whole files, so they draw in more of a library than the crate's code
//! reaches. Taking all that over would make crates clash that have only pure functions in common.

use hip_toolchain::Result;
use hip_toolchain::format::bitcode::{Address, Kind, Linkage, Symbol};
use hip_toolchain::support::{PushAll, SortedSet, files, sort_by};

use super::inquiry;
use crate::amd::compile::DeviceCode;
use crate::amd::driver::Commands;
use crate::groups::{
    Constraints, Group, Grouping, Interface, is_section_bound, is_state, is_vtable,
};
use crate::ids::{ArchId, UnitId};
use crate::linking::markers::Sharing;
use crate::session::Session;

/// Turns the libraries' units that `grouping` owns without need into copies.
pub fn narrow(
    session: &mut Session,
    commands: &Commands,
    device: &DeviceCode,
    host: &Constraints,
    grouping: &mut Grouping,
) -> Result<Sharing> {
    let mut sharing = Sharing::default();
    if session.config.imports.is_empty() && session.config.exported_includes.is_empty() {
        return Ok(sharing);
    }
    let program = &device.program;
    let mut inquirer = Inquirer {
        session,
        commands,
        device,
        declarations: Vec::new(),
    };
    for id in grouping.ids() {
        let group = &mut grouping[id];
        for &unit in group
            .owned
            .iter()
            .filter(|&&unit| program.unit(unit).is_own())
        {
            for arch in program.archs() {
                for symbol in program.interface(unit, arch).state() {
                    if is_mergeable(symbol) {
                        let declaration = inquirer.declaration(unit, arch, symbol)?;
                        sharing.declare(&symbol.name, declaration.is_const, declaration.file);
                    }
                }
            }
        }
        if group.owned.iter().all(|&unit| program.unit(unit).is_own()) {
            continue;
        }
        let mut reach = inquirer.reach(group, host, false)?;
        // Assembly in an own unit may name a variable that would be left as a copy.
        let has_global_state = |unit: &UnitId| {
            !reach.needed.contains(unit)
                && program.has_symbol(*unit, &|symbol| {
                    symbol.defined && is_state(symbol) && symbol.linkage != Linkage::Local
                })
        };
        if group.owned.iter().any(has_global_state) {
            reach = inquirer.reach(group, host, true)?;
        }
        let is_spare = |unit: &UnitId| !reach.needed.contains(unit);
        if reach.addresses_matter {
            (sharing.optional).extend(group.owned.iter().copied().filter(is_spare));
        } else {
            group.owned.retain(|unit| !is_spare(unit));
            group
                .merges
                .retain(|merge| !merge.units.iter().any(is_spare));
        }
    }
    Ok(sharing)
}

/// Whether several units may define a symbol.
fn is_mergeable(symbol: &Symbol) -> bool {
    matches!(symbol.linkage, Linkage::Inline | Linkage::Weak)
}

#[derive(Clone, Default)]
struct Declaration {
    is_const: bool,
    /// The real path of the file, unless the compiler does not tell it.
    file: Option<String>,
}

/// What the code of a group's own units reaches, function by function.
#[derive(Default)]
struct Reach {
    /// The own units, and the libraries' units that have to be in their code object.
    needed: SortedSet<UnitId>,
    /// Whether a function pointer or a constant's address may pass to or from the other units.
    addresses_matter: bool,
    /// Whether a unit that is reached calls through a pointer.
    calls_indirectly: bool,
}

struct Inquirer<'a, 'b> {
    session: &'a mut Session<'b>,
    commands: &'a Commands,
    device: &'a DeviceCode,
    /// The variables that have been asked about. All definitions of one are alike.
    declarations: Vec<(String, Declaration)>,
}

impl Inquirer<'_, '_> {
    fn declaration(&mut self, unit: UnitId, arch: ArchId, symbol: &Symbol) -> Result<Declaration> {
        let find = |known: &[(String, Declaration)]| {
            let found = known.iter().find(|(name, _)| *name == symbol.name);
            found.map(|(_, declaration)| declaration.clone())
        };
        if let Some(declaration) = find(&self.declarations) {
            return Ok(declaration);
        }
        let job = inquiry::declarations(self.session, self.commands, self.device, unit, arch)?;
        let table = job.map_or(Ok(String::new()), |job| inquiry::wait(self.session, job))?;
        let library = &self.session.libraries[self.device.program.unit(unit).library];
        let state = self.device.program.interface(unit, arch).state();
        for variable in state.filter(|variable| is_mergeable(variable)) {
            // A managed variable has two symbols, and debug information for one of them.
            let name = variable.name.trim_end_matches(".managed");
            let row = table.lines().find_map(|line| {
                let (known, rest) = line.split_once('\t')?;
                (known.trim_end_matches(".managed") == name).then(|| rest.split_once('\t'))?
            });
            let declaration = row.map_or_else(Declaration::default, |(constness, file)| {
                let file = files::real_path(library.config.roots.absolute(file).as_str().into());
                Declaration {
                    is_const: constness == "const",
                    // A user's `-ffile-prefix-map` can make the path lead nowhere.
                    file: file.exists().then(|| file.into_string()),
                }
            });
            self.declarations.push((variable.name.clone(), declaration));
        }
        Ok(find(&self.declarations).unwrap_or_default())
    }

    /// Without `read_own`, what the own units refer to is taken from their symbol tables.
    fn reach(&mut self, group: &Group, host: &Constraints, read_own: bool) -> Result<Reach> {
        let program = &self.device.program;
        let is_own = |unit: &UnitId| program.unit(*unit).is_own();
        let mut tables = Vec::new();
        for arch in program.archs() {
            let mut jobs = Vec::new();
            for &unit in group.inputs[arch]
                .iter()
                .filter(|unit| read_own || !is_own(unit))
            {
                let job = inquiry::references(self.session, self.commands, self.device, unit, arch);
                jobs.push((unit, job));
            }
            let mut of_arch = Vec::new();
            for (unit, job) in jobs {
                of_arch.push((unit, inquiry::wait(self.session, job)?));
            }
            tables.push((arch, of_arch));
        }
        let calls_indirectly =
            |unit: &UnitId| (program.interfaces(*unit)).any(|interface| interface.calls_indirectly);
        let mut reach = Reach::default();
        let inputs = group.all_inputs();
        (reach.needed).extend(inputs.iter().copied().filter(is_own));
        let gives_pointer = reach.needed.iter().any(|&unit| {
            program.has_symbol(unit, &|symbol| {
                is_vtable(symbol)
                    || symbol.kind == Kind::Function && self.takes_address(unit, symbol)
            })
        });
        loop {
            let count = reach.needed.len();
            for (arch, tables) in &tables {
                self.follow(*arch, tables, host, &mut reach)?;
            }
            // Pointers that nothing in reach calls can only be meant for the library's kernels.
            if gives_pointer && !reach.calls_indirectly {
                (reach.needed).extend(group.owned.iter().copied().filter(calls_indirectly));
            }
            for cuids in self.session.imports().flat_map(|import| &import.groups) {
                let units = cuids.iter().filter_map(|cuid| program.unit_with_cuid(cuid));
                if units.clone().any(|unit| reach.needed.contains(&unit)) {
                    reach.needed.extend(units);
                }
            }
            if reach.needed.len() == count {
                reach.addresses_matter |= inputs.iter().any(calls_indirectly);
                return Ok(reach);
            }
        }
    }

    /// In unoptimised code, every address seems to be taken.
    fn takes_address(&self, unit: UnitId, symbol: &Symbol) -> bool {
        self.device.program.unit(unit).optimised
            && symbol.address == Address::MayMatter
            && matches!(symbol.kind, Kind::Function | Kind::Constant | Kind::Alias)
    }

    /// Follows the references from the needed units through the units' `tables`, and
    /// adds each unit that defines a variable on the way.
    fn follow(
        &mut self,
        arch: ArchId,
        tables: &[(UnitId, String)],
        host: &Constraints,
        reach: &mut Reach,
    ) -> Result<()> {
        let program = &self.device.program;
        let mut definitions: Vec<(UnitId, &str, &str)> = Vec::new();
        for (unit, table) in tables {
            for line in table.lines() {
                let (name, references) = line.split_once('\t').unwrap_or((line, ""));
                definitions.push((*unit, name, references));
            }
        }
        sort_by(&mut definitions, &|a, b| a.1.cmp(b.1));
        // Each name comes with the unit that mentions it.
        let mut to_visit: Vec<(UnitId, &str)> = Vec::new();
        for &unit in reach.needed.iter() {
            let interface = program.interface(unit, arch);
            reach.calls_indirectly |= interface.calls_indirectly;
            for symbol in &interface.symbols {
                reach.addresses_matter |= !symbol.defined && self.takes_address(unit, symbol);
                // The host launches another unit's kernel through that unit's own registration.
                if symbol.kind != Kind::Kernel || symbol.defined {
                    to_visit.push((unit, &symbol.name));
                }
            }
        }
        to_visit
            .push_all((host.registered_elsewhere.iter()).map(|it| (it.unit, it.symbol.as_str())));
        let mut is_visited = vec![false; definitions.len()];
        while let Some((user, name)) = to_visit.pop() {
            let mentioned = symbol_named(program.interface(user, arch), name);
            if let Some(symbol) = mentioned.filter(|_| !program.unit(user).is_own()) {
                reach.addresses_matter |= self.takes_address(user, symbol);
            }
            if mentioned.is_some_and(is_section_bound) {
                reach.needed.extend(tables.iter().map(|(unit, _)| *unit));
            }
            let first = definitions.partition_point(|definition| definition.1 < name);
            let named = definitions[first..].iter().take_while(|it| it.1 == name);
            for (index, &(unit, _, references)) in (first..).zip(named) {
                let interface = program.interface(unit, arch);
                // Interfaces leave out only local symbols.
                let symbol = symbol_named(interface, name);
                let is_local = symbol.is_none_or(|symbol| symbol.linkage == Linkage::Local);
                if is_local && unit != user || std::mem::replace(&mut is_visited[index], true) {
                    continue;
                }
                // What headers define in every file says nothing of the rest of this one.
                let is_entered = mentioned.is_some_and(|symbol| !symbol.defined);
                reach.calls_indirectly |= is_entered && interface.calls_indirectly;
                to_visit.push_all(references.split('\t').map(|name| (unit, name)));
                if let Some(variable) = symbol.filter(|symbol| symbol.defined && is_state(symbol)) {
                    if !is_mergeable(variable) || !self.declaration(unit, arch, variable)?.is_const
                    {
                        reach.needed.insert(unit);
                    }
                }
            }
        }
        Ok(())
    }
}

fn symbol_named<'a>(interface: &'a Interface, name: &str) -> Option<&'a Symbol> {
    interface.symbols.iter().find(|symbol| symbol.name == name)
}
