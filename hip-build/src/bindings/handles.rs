//! The host symbols that stand for a library's kernels and variables, which the runtime takes as keys.

use hip_toolchain::Result;
use hip_toolchain::support::CollectVec;

use super::merge::Placed;
use super::model::{Entry, Kind};
use super::rust::Location;
use crate::config::instances;
use crate::config::library::Library;
use crate::object::archive::Member;
use crate::object::elf::Object;

/// Returns the location of each entry that has one. It may add symbols to the members.
pub fn locate(
    library: &Library,
    entries: &[Placed],
    members: &mut [Member],
) -> Result<Vec<Option<Location>>> {
    let mut found = entries.iter().map(|_| None).collect_vec();
    let paths = library.sources.iter().map(|it| library.roots.portable(it));
    let paths = paths
        .map(|it| (it.clone(), library.unit_id(&it)))
        .collect_vec();
    for member in members {
        // A source's host object and its registration code both have its CUID in their names.
        let mut paths = paths.iter();
        let Some((path, cuid)) = paths.find(|it| member.name.ends_with(&format!("-{}.o", it.1)))
        else {
            continue;
        };
        let (mut object, mut is_edited) = (Object::parse(&member.bytes)?, false);
        let defined = object
            .defined()
            .into_iter()
            .map(str::to_owned)
            .collect_vec();
        for (Placed { entry, .. }, found) in
            (entries.iter().zip(&mut found)).filter(|(it, found)| {
                it.path == *path && it.entry.obstacle.is_none() && found.is_none()
            })
        {
            // `linking` gives a suffix to what must not merge with another object's.
            let prefix = format!("{}.", entry.symbol);
            let renamed = defined.iter().find(|it| it.starts_with(&prefix));
            *found = if entry.kind == Kind::Instance {
                let function = instances::handle_function(library, &entry.name.local);
                Some(Location::Function(function))
            } else if let Some(name) = renamed.or(defined.iter().find(|it| **it == entry.symbol)) {
                Some(Location::Symbol(name.clone()))
            } else {
                // Without relocatable device code, a variable's symbol is local.
                let alias = format!("{prefix}{cuid}");
                let exists = object.export_local(&|name| is_local_name(entry, name), &alias);
                is_edited |= exists;
                exists.then_some(Location::Symbol(alias))
            };
        }
        if is_edited {
            member.bytes = object.finish();
        }
    }
    Ok(found)
}

/// Clang keeps the name. nvcc declares the variable `static`, which puts `L` before its own name.
fn is_local_name(entry: &Entry, name: &str) -> bool {
    let own = format!("{}{}", entry.name.local.len(), entry.name.local);
    let scopes = (entry.symbol.strip_suffix('E')).and_then(|it| it.strip_suffix(&own));
    name == entry.symbol
        || match scopes {
            Some(scopes) => name == format!("{scopes}L{own}E"),
            None => name == format!("_ZL{own}"),
        }
}
