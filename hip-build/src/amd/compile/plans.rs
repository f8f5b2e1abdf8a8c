//! Which passes compile each of a library's sources, and with which precompiled headers.

use std::sync::Arc;

use hip_toolchain::Result;
use hip_toolchain::arch::Arch;
use hip_toolchain::support::PushAll;

use crate::amd::driver::{Commands, Pass};
use crate::amd::pch;
use crate::config::sources::is_ir;
use crate::groups::Unit;
use crate::ids::{ArchId, LibraryId};
use crate::session::Session;

#[derive(Default)]
pub struct Plans {
    /// Those of all the library's sources.
    pub units: Vec<Unit>,
    /// Each pass, with its arch and the indices of the HIP sources that it compiles.
    passes: Vec<(pch::Plan, Option<ArchId>, Vec<usize>)>,
}

/// One pass of one source.
pub struct Step {
    pub pass: Arc<Pass>,
    pub header: Option<pch::Choice>,
    pub usage: pch::Usage,
}

impl Plans {
    pub fn new(
        session: &mut Session,
        commands: &Commands,
        planner: &mut pch::Planner,
        id: LibraryId,
    ) -> Result<Self> {
        let library = session.libraries[id].clone();
        let (paths, mut units) = (&library.config.sources, session.source_units(id));
        for (unit, path) in units.iter_mut().zip(paths) {
            for (arch_id, arch) in commands.archs.iter() {
                unit.optimised &= arch.passes[unit.flag_set].optimises;
                if !library.config.builds(path, &Arch::Amd(arch.target.clone())) {
                    unit.left_out.push(arch_id);
                }
            }
        }
        let mut plans = Vec::new();
        for flag_set in session.flag_sets.ids() {
            let mut passes: Vec<(Option<ArchId>, &Arc<Pass>)> = Vec::new();
            for (arch_id, arch) in commands.archs.iter() {
                passes.push((Some(arch_id), &arch.passes[flag_set]));
            }
            passes.push_all(commands.hosts[flag_set].iter().map(|pass| (None, pass)));
            for (arch, pass) in passes {
                let (mut indices, mut sources) = (Vec::new(), Vec::new());
                for (index, (unit, path)) in units.iter().zip(paths).enumerate() {
                    let is_left_out = arch.is_some_and(|arch| unit.left_out.contains(&arch));
                    if unit.flag_set == flag_set && !is_left_out && !is_ir(path) {
                        indices.push(index);
                        sources.push(path.as_str());
                    }
                }
                if !sources.is_empty() {
                    let plan = planner.start(session, &library, pass, &sources);
                    plans.push((plan, arch, indices));
                }
            }
        }
        for (plan, ..) in &mut plans {
            plan.finish(session)?;
        }
        Ok(Self {
            units,
            passes: plans,
        })
    }

    /// The pass of the source at `index` for an arch or else the host, if it has one.
    pub fn step(
        &mut self,
        session: &mut Session,
        index: usize,
        arch: Option<ArchId>,
    ) -> Option<Step> {
        let mut passes = self.passes.iter_mut().filter(|it| it.1 == arch);
        let (plan, position) =
            passes.find_map(|it| Some((&mut it.0, it.2.binary_search(&index).ok()?)))?;
        let (header, usage) = plan.choose(session, position, &self.units[index].cuid);
        Some(Step {
            pass: Arc::clone(&plan.pass),
            header,
            usage,
        })
    }
}
