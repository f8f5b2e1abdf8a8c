//! From a linked library to a pack, and back.

use camino::Utf8PathBuf;
use hip_toolchain::Result;
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::Runtime;
use hip_toolchain::format::pack::{
    Index, Pack, {self},
};
use hip_toolchain::support::files;

use super::fit::{file_name, runtime_major, settings};
use super::sources;
use crate::backend::amd::linked::{Image, Linked};
use crate::backend::{Residents, Session};
use crate::config::Packs;
use crate::engine::inputs::InputSet;
use crate::format::archive::Member;

pub fn unpack(pack: &Pack, archs: &[TargetId]) -> Result<Linked> {
    let index = &pack.index;
    let image = |(name, units): &(String, Vec<String>)| Image {
        name: name.clone(),
        units: units.clone(),
        ..Image::default()
    };
    let mut images: Vec<Image> = index.bundles.iter().map(image).collect();
    for arch in archs.iter().map(TargetId::to_string) {
        for (image, code) in images
            .iter_mut()
            .zip(pack.code_objects(&arch)?.unwrap_or_default())
        {
            image.code.insert(arch.clone(), code);
        }
    }
    let members = index.members.iter().zip(pack.members()?);
    Ok(Linked {
        members: members
            .map(|((name, _), bytes)| Member {
                name: name.clone(),
                bytes,
            })
            .collect(),
        images,
        residents: Residents {
            groups: index.groups.clone(),
            registering: index.registering.clone(),
        },
        compiler: index.compiler.clone(),
        ..Linked::default()
    })
}

/// Writes a pack, if `cargo hip prebuild` has asked for one.
pub fn write(
    session: &mut Session,
    archs: &[TargetId],
    linked: &Linked,
    runtime: Option<&Runtime>,
) -> Result<()> {
    let config = session.config;
    let Packs::Write(folder) = &config.packs else {
        return Ok(());
    };
    let mut index = Index {
        settings: settings(session),
        runtime_major: runtime_major(config, runtime),
        compiler: linked.compiler.clone(),
        groups: linked.residents.groups.clone(),
        registering: linked.residents.registering.clone(),
        members: linked
            .members
            .iter()
            .map(|member| (member.name.replace(['/', '\\'], "_"), member.bytes.len()))
            .collect(),
        bundles: linked
            .images
            .iter()
            .map(|image| (image.name.clone(), image.units.clone()))
            .collect(),
        ..Index::default()
    };
    record_sources(session, linked, &mut index)?;
    let mut chunks = vec![
        linked
            .members
            .iter()
            .map(|member| &member.bytes[..])
            .collect::<Vec<_>>()
            .concat(),
    ];
    for arch in archs.iter().map(TargetId::to_string) {
        let code: Vec<&[u8]> = linked
            .images
            .iter()
            .map(|image| &image.code[&arch][..])
            .collect();
        chunks.push(code.concat());
        index
            .archs
            .push((arch, code.iter().map(|code| code.len()).collect()));
    }
    let path: Utf8PathBuf = folder.join(&config.library.package).join(file_name(config));
    files::write(&path, &pack::write(&index, &chunks)?)
}

fn record_sources(session: &mut Session, linked: &Linked, index: &mut Index) -> Result<()> {
    const SEARCH_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];
    for (party, sets) in session.parties.iter().zip(&linked.input_sets) {
        let facts = sources::facts(party, sets, &linked.vendor_folders)?;
        index.inputs.push(InputSet::new(&facts).text.to_string());
        if let Some(path) = sources::first_outside(&facts) {
            session.warnings.add(&format!(
                "`{}` is outside the package, so the pack serves only builds that have that file there",
                party.display(path)
            ));
            let value = |name: &str| session.config.env.get(name).unwrap_or_default().to_owned();
            index.variables = SEARCH_VARIABLES
                .map(|name| (name.to_owned(), value(name)))
                .into();
        }
    }
    Ok(())
}
