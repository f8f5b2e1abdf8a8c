//! Bounds what link groups cost over one link of the whole program.
//!
//! Groups repeat what they have in common, which makes the code larger, and an edit of a copied file
//! relinks every group that has it. Both costs are estimated from sizes alone, so the same sources
//! always get the same groups.
//!
//! Groups are merged in pairs until each cost is at most twice that of one whole link. A device
//! library's groups with state are not, since only one crate can take such a group over. Nor are a
//! pack's, whose host objects exist.

use hip_toolchain::support::{PushAll, sort};

use super::group::Grouping;
use super::interface::Mergeable;
use super::program::Program;
use crate::ids::{ArchId, GroupId, IdVec, UnitId};

/// Starting lld takes as long as linking this many bytes of code.
const LINK_START: u64 = 8 << 10;
/// Relinks may always take this much longer: it is under half of the rest of the smallest rebuild.
const FREE_TIME: u64 = 6 * LINK_START;
/// Copies may always take this many bytes, as much as a few empty code objects do.
const FREE_SIZE: u64 = 32 << 10;

/// What several groups can each hold.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Code(UnitId),
    Mergeable(&'a Mergeable),
}

/// If the groups cost too much, returns those that hold the part which is most to blame. Only groups
/// that `may_merge` are returned, and at least two.
pub fn too_costly(
    program: &Program,
    grouping: &Grouping,
    may_merge: &dyn Fn(GroupId) -> bool,
) -> Option<Vec<GroupId>> {
    (program.archs()).find_map(|arch| too_costly_for(arch, program, grouping, may_merge))
}

fn too_costly_for(
    arch: ArchId,
    program: &Program,
    grouping: &Grouping,
    may_merge: &dyn Fn(GroupId) -> bool,
) -> Option<Vec<GroupId>> {
    let size_of = |part| match part {
        Part::Code(unit) => program.interface(unit, arch).code_size,
        Part::Mergeable(definition) => definition.size,
    };
    let mut holdings = Vec::new();
    for (id, group) in grouping.iter() {
        for &unit in &group.inputs[arch] {
            holdings.push((Part::Code(unit), id));
            for definition in &program.interface(unit, arch).mergeable {
                holdings.push((Part::Mergeable(definition), id));
            }
        }
    }
    sort(&mut holdings);
    holdings.dedup();
    let mut sizes: IdVec<GroupId, u64> = grouping.ids().map(|_| 0).collect();
    let (mut split_size, mut whole_size) = (0, 0);
    let parts = || holdings.chunk_by(|a, b| a.0 == b.0);
    for holders in parts() {
        let size = size_of(holders[0].0);
        whole_size += size;
        for &(_, group) in holders {
            sizes[group] += size;
            split_size += size;
        }
    }
    let is_too_large = split_size > limit(whole_size) + FREE_SIZE;
    let (mut worst, mut worst_waste) = (None, 0);
    for holders in parts() {
        let (part, mut relinks, mut groups) = (holders[0].0, 0, Vec::new());
        for &(_, group) in holders {
            relinks += LINK_START + sizes[group];
            groups.push_all(may_merge(group).then_some(group));
        }
        let is_too_slow =
            matches!(part, Part::Code(_)) && relinks > limit(LINK_START + whole_size) + FREE_TIME;
        let waste = (groups.len() as u64).saturating_sub(1) * size_of(part);
        if (is_too_large || is_too_slow) && waste > worst_waste {
            (worst, worst_waste) = (Some(groups), waste);
        }
    }
    worst
}

/// The promise is twice the cost of the whole link. The rest is a margin for the estimates.
fn limit(whole: u64) -> u64 {
    whole / 4 * 7
}
