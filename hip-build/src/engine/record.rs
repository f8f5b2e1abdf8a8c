//! Stores a job's result under its key, and finds it again.
//!
//! One key can have several results, which differ in the inputs that the job discovered. The key's
//! record has a line for each, newest first: `input sets;outputs;diagnostics`. The first two fields
//! are lists of `name=digest`, and the last is a digest or empty.

use hip_toolchain::Result;
use hip_toolchain::support::CollectVec;

use super::cache::Cache;
use super::inputs::{Inputs, Stale};
use super::job::{Artifact, KeyPart, Outcome, Product};
use crate::digest::Digest;

const MAX_RESULTS_PER_KEY: usize = 8;

/// The name of the record for a key.
pub fn key_digest(key: &[KeyPart]) -> Digest {
    // Any change to our own source may change what a job does with a tool's output.
    let mut text = [env!("SOURCE_HASH"), hip_toolchain::SOURCE_HASH, " "].concat();
    text.extend(key.iter().map(|part| part.digest.as_str()));
    Digest::of(text.as_bytes())
}

/// Finds a result whose inputs are unchanged. The error says why the newest result is stale, or is
/// `None` if the key has no result.
pub fn look_up(key: &Digest, inputs: &Inputs) -> Result<Outcome, Option<Stale>> {
    let mut first_reason = None;
    for record in inputs.cache.records(key) {
        for line in record.lines() {
            match restore(line, inputs) {
                Ok(outcome) => return Ok(outcome),
                Err(reason) => first_reason = first_reason.or(Some(reason)),
            }
        }
    }
    Err(first_reason)
}

fn restore(line: &str, inputs: &Inputs) -> Result<Outcome, Stale> {
    let cache = &inputs.cache;
    let [input_sets, outputs, diagnostics] = line.split(';').collect_vec()[..] else {
        return Err(Stale::Damaged);
    };
    let input_sets = parse_list(input_sets, Some).ok_or(Stale::Damaged)?;
    for (_, set) in &input_sets {
        inputs.check(set)?;
    }
    let outputs = parse_list(outputs, |digest| cache.blob(&digest));
    let diagnostics = match diagnostics {
        "" => Some(String::new()),
        digest => Digest::parse(digest).and_then(|digest| cache.text(&digest)),
    };
    Ok(Outcome {
        outputs: outputs.ok_or(Stale::Damaged)?,
        input_sets,
        diagnostics: diagnostics.ok_or(Stale::Damaged)?,
    })
}

fn parse_list<T>(list: &str, load: impl Fn(Digest) -> Option<T>) -> Option<Vec<(String, T)>> {
    let mut items = Vec::new();
    for item in list.split_terminator(',') {
        let (name, digest) = item.split_once('=')?;
        items.push((name.to_owned(), load(Digest::parse(digest)?)?));
    }
    Some(items)
}

fn format_list<T>(list: &[(String, T)], digest_of: fn(&T) -> &Digest) -> String {
    let mut text = String::new();
    for (name, value) in list {
        text += &format!("{name}={},", digest_of(value));
    }
    text
}

/// Stores a product. The record is written last, so that it never names a blob that is not there.
pub fn save(key: &Digest, product: Product, inputs: &Inputs) -> Result<Outcome> {
    let cache = &inputs.cache;
    let mut outcome = Outcome {
        outputs: Vec::new(),
        input_sets: Vec::new(),
        diagnostics: product.diagnostics,
    };
    for (name, artifact) in product.outputs {
        let blob = match artifact {
            Artifact::File(path) => cache.put_file(&path)?,
            Artifact::Bytes(bytes) => cache.put_bytes(&bytes)?,
        };
        outcome.outputs.push((name.0.to_owned(), blob));
    }
    for (name, set) in product.input_sets {
        cache.put_text_once(&set.digest, &set.text)?;
        inputs.accept(&set);
        outcome.input_sets.push((name.0.to_owned(), set.digest));
    }
    if !product.volatile {
        add_to_record(key, &outcome, cache)?;
    }
    Ok(outcome)
}

fn add_to_record(key: &Digest, outcome: &Outcome, cache: &Cache) -> Result<()> {
    let diagnostics = match outcome.diagnostics.as_str() {
        "" => String::new(),
        text => cache.put_bytes(text.as_bytes())?.digest.to_string(),
    };
    let inputs_field = format_list(&outcome.input_sets, |digest| digest) + ";";
    let outputs = format_list(&outcome.outputs, |blob| &blob.digest);
    let mut body = format!("{inputs_field}{outputs};{diagnostics}\n");
    let old = cache.records(key).next().unwrap_or_default();
    let with_other_inputs = old
        .split_inclusive('\n')
        .filter(|line| !line.starts_with(&inputs_field));
    body.extend(with_other_inputs.take(MAX_RESULTS_PER_KEY - 1));
    cache.put_record(key, &body);
    Ok(())
}
