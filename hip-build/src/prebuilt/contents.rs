//! From a linked library to a pack, and back.

use hip_toolchain::Result;
use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::Runtime;
use hip_toolchain::support::{CollectVec, files};

use super::format::{self, Index, Pack};
use super::settings;
use super::sources::{self, HeadersRead};
use crate::config::Packs;
use crate::engine::inputs::InputSet;
use crate::linking::{Image, Linked};
use crate::object::archive::Member;
use crate::session::{GroupLayout, Session};

/// Inflates the host objects, and the code objects for `archs` only.
pub fn unpack(pack: &Pack, archs: &[TargetId]) -> Result<Linked> {
    let index = &pack.index;
    let image = |(name, cuids): &(String, Vec<String>)| Image {
        name: name.clone(),
        registered_by: cuids.clone(),
        code_objects: Vec::new(),
    };
    let mut images = index.bundles.iter().map(image).collect_vec();
    for arch in archs {
        let code_objects = pack.code_objects(&arch.to_string())?.unwrap_or_default();
        for (image, code_object) in images.iter_mut().zip(code_objects) {
            image.code_objects.push((arch.clone(), code_object));
        }
    }
    let names = index.members.iter().map(|(name, _)| name.clone());
    let members = names.zip(pack.members()?);
    Ok(Linked {
        members: members
            .map(|(name, bytes)| Member { name, bytes })
            .collect_vec(),
        images,
        layout: GroupLayout {
            groups: index.groups.clone(),
            registering: index.registering.clone(),
        },
        compiler: index.compiler.clone(),
        signatures: index.signatures.clone().unwrap_or_default(),
    })
}

/// Writes a pack, if `cargo hip prebuild` has asked for one.
pub fn write(
    session: &mut Session,
    archs: &[TargetId],
    linked: &Linked,
    headers: &HeadersRead,
    runtime: Option<&Runtime>,
) -> Result<()> {
    let config = session.config;
    let Packs::Write(folder) = &config.packs else {
        return Ok(());
    };
    let mut index = Index {
        settings: settings::of_build(session),
        runtime_major: settings::runtime_major(config, runtime),
        compiler: linked.compiler.clone(),
        groups: linked.layout.groups.clone(),
        registering: linked.layout.registering.clone(),
        bundles: (linked.images.iter())
            .map(|image| (image.name.clone(), image.registered_by.clone()))
            .collect_vec(),
        signatures: config.bindings.then(|| linked.signatures.clone()),
        ..Index::default()
    };
    record_sources(session, headers, &mut index)?;
    let mut host_objects = Vec::new();
    for member in &linked.members {
        let name = member.name.replace(['/', '\\'], "_");
        index.members.push((name, member.bytes.len()));
        host_objects.extend_from_slice(&member.bytes);
    }
    let mut chunks = vec![host_objects];
    for arch in archs {
        let images = linked.images.iter();
        let code_objects = images.map(|image| image.code_object(arch)).collect_vec();
        let sizes = code_objects.iter().map(|code| code.len()).collect_vec();
        index.archs.push((arch.to_string(), sizes));
        chunks.push(code_objects.concat());
    }
    let path = folder
        .join(&config.library.package)
        .join(settings::file_name(config));
    files::write(&path, &format::write(&index, &chunks)?)
}

fn record_sources(session: &mut Session, headers: &HeadersRead, index: &mut Index) -> Result<()> {
    const SEARCH_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];
    for (id, library) in session.libraries.iter() {
        let facts = sources::facts(library, &headers.sets[id], &headers.third_party_folders)?;
        index.inputs.push(InputSet::new(&facts).text.to_string());
        if let Some(path) = sources::first_unpublished(&facts) {
            session.warnings.add(&format!(
                "`{}` is outside the package, so the pack serves only builds that have that file there",
                library.display(path)
            ));
            let value = |name: &str| session.config.env.get(name).unwrap_or_default().to_owned();
            let variables = SEARCH_VARIABLES.iter();
            index.variables = variables
                .map(|&name| (name.to_owned(), value(name)))
                .collect_vec();
        }
    }
    Ok(())
}
