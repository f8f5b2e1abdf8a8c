//! Removes archs from bundles, and merges code objects into a bundle.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use hip_toolchain::arch::{Arch, TargetId, Wanted};
use hip_toolchain::format::bundle;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};

use super::compatibility::{entries_for, entry_arch, entry_order, is_named};
use crate::binary::container::compressed::{self, Effort};
use crate::binary::container::{Binary, Bundle, Entry, Form, Kind};

/// Which of a bundle's entries stay.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// Keeps the entries that GPUs of these archs would load.
    Keep(&'a [Wanted]),
    /// Keeps all but the entries for these archs.
    Remove(&'a [Wanted]),
}

/// What a rewrite did.
#[derive(Debug, Default)]
pub struct Rewritten {
    /// The archs that are left.
    pub kept: BTreeSet<String>,
    /// The archs that were taken out.
    pub removed: BTreeSet<String>,
    /// The bytes of all bundles before.
    pub code_before: usize,
    /// The bytes of all bundles after.
    pub code_after: usize,
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

impl Selection<'_> {
    /// Returns the indexes of the entries that stay. Keeping none is an error.
    pub fn apply(self, entries: &[&str]) -> Result<BTreeSet<usize>> {
        let gap = |what: String| {
            let error = Error::new(ErrorKind::Arch, what);
            error.help(format!("it has code for {}", entries.join(", ")))
        };
        let mut kept = BTreeSet::new();
        match self {
            Self::Keep(wanted) => {
                for Wanted { arch, required } in wanted {
                    let found = entries_for(arch, entries);
                    if found.is_empty() && *required {
                        return Err(gap(format!("no code for {arch}")));
                    }
                    kept.extend(found);
                }
            }
            Self::Remove(unwanted) => {
                let stays = |&i: &usize| !unwanted.iter().any(|w| is_named(&w.arch, entries[i]));
                kept.extend((0..entries.len()).filter(stays));
            }
        }
        if kept.is_empty() && !entries.is_empty() {
            return Err(gap("no arch would be left".to_owned()));
        }
        Ok(kept)
    }

    /// Fails if an arch to remove matched no entry, which most likely means a typo.
    fn check_removed(self, done: &Rewritten) -> Result<()> {
        let Self::Remove(unwanted) = self else {
            return Ok(());
        };
        let was_there = |w: &&Wanted| done.removed.iter().any(|entry| is_named(&w.arch, entry));
        let mut required = unwanted
            .iter()
            .filter(|w| w.required || done.removed.is_empty());
        let Some(Wanted { arch, .. }) = required.find(|w| !was_there(w)) else {
            return Ok(());
        };
        let has: Vec<_> = done.kept.union(&done.removed).map(String::as_str).collect();
        let error = Error::new(ErrorKind::Arch, format!("no entry is for {arch}"));
        Err(error.help(format!("it has code for {}", has.join(", "))))
    }
}

/// Returns whether bundles must keep their offsets, because host code points at them.
pub fn keeps_its_size(kind: Kind) -> bool {
    !matches!(kind, Kind::Bundle | Kind::CodeObject)
}

/// Fails unless the file has AMD code, and all of it is linked.
fn check_can_slice(binary: &Binary<'_>) -> Result<()> {
    if let Some(kpack) = binary.kpack.first() {
        return Err(unsupported(kpack.to_string()));
    }
    if binary.bundles.is_empty() {
        return Err(unsupported("the file holds no GPU code"));
    }
    for bundle in &binary.bundles {
        let error = match &bundle.form {
            Form::Fatbin { .. } => unsupported("NVIDIA's fatbins cannot be rewritten")
                .help("use CUDA's `nvprune`, or build for fewer archs"),
            Form::Rdc(_) => unsupported("the device code is not linked yet")
                .help("slice the linked file, or build for fewer archs"),
            _ => continue,
        };
        return Err(error.within(bundle));
    }
    Ok(())
}

/// Writes the file with only the selected entries in each bundle. `name` describes `out` in errors.
pub fn rewrite(
    binary: &Binary<'_>,
    selection: Selection<'_>,
    out: &mut impl Write,
    name: &str,
) -> Result<Rewritten> {
    check_can_slice(binary)?;
    let in_place = keeps_its_size(binary.kind);
    let mut bundles: Vec<_> = binary.bundles.iter().collect();
    bundles.sort_by_key(|bundle| bundle.offset);
    let (mut done, mut position) = (Rewritten::default(), 0);
    for bundle in bundles {
        let new = slice(bundle, selection, in_place, &mut done).map_err(|e| e.within(bundle))?;
        let written = if in_place {
            let host = binary.bytes.get(position..bundle.offset);
            let host = host.ok_or_else(|| unsupported("it overlaps another").within(bundle))?;
            position = bundle.offset + bundle.bytes.len();
            let padding = bundle.bytes.len() - new.len();
            io::copy(&mut host.chain(&*new).chain(zeros(padding)), out)
        } else {
            let padding = position.next_multiple_of(bundle::ALIGNMENT) - position;
            position += padding + new.len();
            io::copy(&mut zeros(padding).chain(&*new), out)
        };
        written.cannot("write", name)?;
        done.code_before += bundle.bytes.len();
        done.code_after += new.len();
    }
    if in_place {
        out.write_all(&binary.bytes[position..])
            .cannot("write", name)?;
    }
    selection.check_removed(&done)?;
    Ok(done)
}

fn zeros(count: usize) -> impl Read {
    io::repeat(0).take(count as u64)
}

/// Returns one bundle with only the selected entries. With `must_fit`, growing is an error.
fn slice(
    bundle: &Bundle<'_>,
    selection: Selection<'_>,
    must_fit: bool,
    done: &mut Rewritten,
) -> Result<Vec<u8>> {
    let open = bundle.open()?;
    let entries = open.entries()?;
    let archs: Vec<_> = entries.iter().map(|entry| entry.arch.as_str()).collect();
    let kept = selection.apply(&archs)?;
    for (index, &arch) in archs.iter().enumerate() {
        let list = if kept.contains(&index) {
            &mut done.kept
        } else {
            &mut done.removed
        };
        list.insert(arch.to_owned());
    }
    if kept.len() == archs.len() {
        return Ok(bundle.bytes.to_vec());
    }

    let mut table = open.table()?;
    // Keep the old bundle's alignment: the new offload driver does not align its entries, and more
    // padding might not fit.
    let offsets = table
        .iter()
        .fold(bundle::ALIGNMENT, |bits, row| bits | row.offset);
    let mut stays = (0..archs.len()).map(|index| kept.contains(&index));
    table.retain(|row| bundle::target_id(row.id).is_none() || stays.next() == Some(true));
    let rows: Vec<_> = table.iter().map(|row| (row.id, row.bytes)).collect();
    let raw = bundle::write_entries(&rows, 1 << offsets.trailing_zeros());

    let fits = |new: &[u8]| !must_fit || new.len() <= bundle.bytes.len();
    let new = match bundle.form {
        Form::Compressed(header) => {
            let compress =
                |effort| compressed::compress(&raw, header.version, header.method, effort);
            let usual = compress(Effort::Default)?;
            if fits(&usual) {
                usual
            } else {
                compress(Effort::Best)?
            }
        }
        _ => raw,
    };
    if !fits(&new) {
        let error = unsupported("what is left does not fit into the room that the bundle had");
        return Err(error.help("build for fewer archs instead"));
    }
    Ok(new)
}

/// One arch's code, as input to [`merge`].
#[derive(Debug)]
pub struct Part {
    /// The file that it comes from.
    pub source: String,
    /// Its target ID.
    pub arch: String,
    /// The code object.
    pub bytes: Vec<u8>,
}

/// Returns the code of a file that is one bundle or one code object.
pub fn parts_of(binary: &Binary<'_>, source: &str) -> Result<Vec<Part>> {
    check_can_slice(binary)?;
    let ([bundle], false) = (&binary.bundles[..], keeps_its_size(binary.kind)) else {
        let error = unsupported("only a single bundle or a code object can go into a new bundle");
        return Err(error.help("take its code objects out with `cargo hip lipo extract`"));
    };
    let part = |entry: &Entry<'_>| Part {
        source: source.to_owned(),
        arch: entry.arch.clone(),
        bytes: entry.bytes.to_vec(),
    };
    bundle.with_entries(|entries| {
        Ok(entries
            .iter()
            .filter(|e| !e.bytes.is_empty())
            .map(part)
            .collect())
    })
}

/// Sorts `parts`, with generic targets last, and returns a bundle of them.
pub fn merge(parts: &mut [Part]) -> Result<Vec<u8>> {
    parts.sort_by_cached_key(|part| entry_order(&part.arch));
    let archs: Vec<_> = parts.iter().map(|part| part.arch.as_str()).collect();
    if bundle::table_size(&archs) > bundle::MAX_TABLE_BYTES {
        let message = format!("the runtime cannot read a table of {} archs", archs.len());
        return Err(
            unsupported(message).help("split them over two bundles, or use generic targets")
        );
    }
    for (index, part) in parts.iter().enumerate() {
        if matches!(entry_arch(&part.arch), Some(Arch::Nvidia(_))) {
            let message = format!(
                "`{}` is NVIDIA's code, which no offload bundle holds",
                part.source
            );
            return Err(unsupported(message).help("use CUDA's `fatbinary`"));
        }
        parts[..index]
            .iter()
            .try_for_each(|earlier| check_can_share(earlier, part))?;
    }
    let code_objects: Vec<_> = parts
        .iter()
        .map(|part| (&*part.arch, &*part.bytes))
        .collect();
    Ok(bundle::write(&code_objects))
}

fn check_can_share(a: &Part, b: &Part) -> Result<()> {
    let id = |part: &Part| part.arch.parse::<TargetId>().ok();
    let reason = match id(a).zip(id(b)) {
        _ if a.arch == b.arch => "a bundle has one entry for each arch",
        Some((a, b)) if a.conflicts_with(&b) => {
            "IDs for one processor must state the same features"
        }
        _ => return Ok(()),
    };
    let message = format!(
        "{} of `{}` cannot go beside {} of `{}`: {reason}",
        b.arch, b.source, a.arch, a.source
    );
    Err(Error::new(ErrorKind::Arch, message).help("drop one with `cargo hip lipo remove`"))
}
