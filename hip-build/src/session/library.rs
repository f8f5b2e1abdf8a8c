//! A library whose files a build compiles.

use std::sync::Arc;

use hip_toolchain::support::{CollectVec, files};
use hip_toolchain::{IoContext, Result};

use crate::config::exports::DeviceLibrary;
use crate::config::flags::Flags;
use crate::config::library;
use crate::digest::Digest;
use crate::engine::inputs::Inputs;
use crate::engine::job::KeyPart;
use crate::engine::snapshot::Found;
use crate::groups::Unit;
use crate::ids::{FlagSetId, LibraryId};
use crate::object::archive::{self, Member};

/// The library being built, or a dependency's device library, whose device code is compiled again
/// for this build's archs. Paths are as in its configuration.
#[derive(Clone)]
pub struct Library<'a> {
    pub id: LibraryId,
    pub config: &'a library::Library,
    /// The library's, or in a session's `flag_sets` those of some of its files.
    pub flags: &'a Flags,
    pub flag_set: FlagSetId,
    pub inputs: Arc<Inputs>,
    /// Set for a dependency's library.
    pub import: Option<&'a DeviceLibrary>,
}

impl Library<'_> {
    /// How messages name one of this library's files.
    pub fn display(&self, path: &str) -> String {
        let path = self.config.roots.portable(path);
        match self.import {
            Some(_) => format!("{path} of {}", self.config.package),
            None => path,
        }
    }

    /// Hashes a file that the build script named, and has Cargo watch it.
    pub fn source_digest(&self, path: &str) -> Result<Digest> {
        let absolute = self.config.roots.locate(path);
        self.inputs.env.watch(&absolute);
        match self.inputs.snapshot.digest(&absolute) {
            Some(digest) => Ok(digest),
            // The snapshot does not say why it cannot read a file.
            None => Digest::of_file(&absolute).cannot("read", &absolute),
        }
    }

    /// A file's size in bytes, as an estimate of how long it takes to compile.
    pub fn source_size(&self, path: &str) -> u64 {
        match self.inputs.snapshot.look(&self.config.roots.locate(path)) {
            Found::File(stamp) => stamp.size,
            Found::Nothing | Found::Other => 0,
        }
    }

    /// The parts of a compile job's key that are about its source file.
    pub fn source_key(&self, path: &str, unit: &Unit) -> Result<[KeyPart; 2]> {
        Ok([
            KeyPart::new(format!("`{path}`"), self.source_digest(path)?),
            KeyPart::new(
                "the crate's name or version",
                Digest::of(unit.cuid.as_bytes()),
            ),
        ])
    }

    /// The objects in a foreign archive, or a lone object, each with its name for messages.
    pub fn read_archive(&self, path: &str) -> Result<Vec<(String, Member)>> {
        self.source_digest(path)?;
        let shown = self.display(path);
        let bytes = files::read(self.config.roots.locate(path))?;
        let members = archive::read(&bytes).map_err(|error| error.within(format!("`{shown}`")))?;
        let Some(members) = members else {
            let name = path.rsplit('/').next().unwrap_or(path).to_owned();
            return Ok(vec![(shown, Member { name, bytes })]);
        };
        let with_name = |member: Member| (format!("{shown}({})", member.name), member);
        Ok(members.into_iter().map(with_name).collect_vec())
    }

    /// The unit of the source with this index, which must have these flags.
    pub fn source_unit(&self, index: usize) -> Unit {
        let path = &self.config.sources[index];
        Unit {
            source: Some(index),
            ..self.unit(&self.config.roots.portable(path), self.display(path))
        }
    }

    /// The unit of a foreign object. An archive can have two members of one name, so the object's
    /// content identifies it.
    pub fn foreign_unit(&self, name: &str, object: &[u8]) -> Unit {
        self.unit(Digest::of(object).as_str(), name.to_owned())
    }

    fn unit(&self, identity: &str, name: String) -> Unit {
        Unit {
            cuid: self.config.unit_id(identity),
            name,
            library: self.id,
            flag_set: self.flag_set,
            source: None,
            left_out: Vec::new(),
            optimised: !self.flags.device_debug,
        }
    }
}
