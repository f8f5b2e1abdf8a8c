//! Link grouping for a session: its constraints, and the forms in which others see its result.

use hip_toolchain::support::CollectVec;
use hip_toolchain::{Result, report};

use super::errors;
use crate::config::options::Output;
use crate::groups::{self, Constraints, Group, Grouping, OptionalMerges, Program, Strategy};
use crate::ids::UnitId;
use crate::session::{GroupLayout, Session};

/// Divides a program. Besides what the `host` code needs, the groups of the dependencies and of
/// a `prebuilt` pack stay whole. With a module for each source, none of that applies.
pub fn group(
    session: &Session,
    program: &Program,
    strategy: Strategy,
    host: &Constraints,
    prebuilt: Option<&GroupLayout>,
) -> Result<Grouping> {
    if session.config.output == Output::Modules {
        return groups::one_for_each_source(program, session.config.library.flags.rdc)
            .map_err(|conflict| errors::conflict(session, program, &conflict));
    }
    let imported = session.imports().flat_map(|import| &import.groups);
    let existing = imported.chain(prebuilt.iter().flat_map(|layout| &layout.groups));
    let units = |cuids: &Vec<String>| {
        let units = cuids.iter().filter_map(|cuid| program.unit_with_cuid(cuid));
        units.collect_vec()
    };
    let constraints = Constraints {
        existing_groups: existing.map(units).collect_vec(),
        optional_merges: match session.config.output {
            _ if prebuilt.is_some() => OptionalMerges::None,
            Output::DeviceLibrary => OptionalMerges::WithoutState,
            _ => OptionalMerges::Any,
        },
        ..host.clone()
    };
    groups::divide(program, strategy, &constraints)
        .map_err(|duplicate| errors::duplicate(session, program, &duplicate))
}

/// The groups as exports and packs store them.
pub fn layout(program: &Program, grouping: &Grouping, registering: &[UnitId]) -> GroupLayout {
    let cuid = |unit: &UnitId| program.unit(*unit).cuid.clone();
    let cuids = |units: &[UnitId]| units.iter().map(cuid).collect_vec();
    GroupLayout {
        groups: grouping
            .values()
            .map(|group| cuids(&group.owned))
            .collect_vec(),
        registering: cuids(registering),
    }
}

/// The groups as the report has them.
pub fn describe(program: &Program, grouping: &Grouping) -> Vec<report::Group> {
    let name = |unit: &UnitId| program.unit(*unit).name.clone();
    let describe = |group: &Group| report::Group {
        files: group.owned.iter().map(name).collect_vec(),
        copies: group.copies().iter().map(name).collect_vec(),
        merges: (group.merges.iter())
            .map(|merge| report::Merge {
                files: merge.units.each_ref().map(name),
                symbol: merge.symbol.clone(),
                cause: merge.cause.to_string(),
            })
            .collect_vec(),
    };
    grouping.values().map(describe).collect_vec()
}
