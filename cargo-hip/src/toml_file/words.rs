//! Changes the words of an arch list in place, whether it is a string or an array of strings.

use hip_toolchain::arch::List;
use toml_edit::{Array, RawString, Value};

/// Makes an array of strings on one line.
pub fn new_array(words: &[String]) -> Value {
    words.iter().collect()
}

/// Returns the words of a list, as written.
pub fn words_in(value: &Value) -> Vec<String> {
    match value {
        Value::Array(array) => array.iter().flat_map(words_in).collect(),
        other => List::split(other.as_str().unwrap_or_default())
            .map(str::to_owned)
            .collect(),
    }
}

/// Makes `value` hold just `words`. Those that it has already keep their place and their comments.
pub fn set_words(value: &mut Value, words: &[String]) {
    let mut missing = words.to_vec();
    let mut keep = |entry: &Value| -> Vec<String> {
        let is_wanted = |word: &String| {
            let at = missing
                .iter()
                .position(|wanted| wanted.eq_ignore_ascii_case(word));
            at.map(|at| missing.remove(at)).is_some()
        };
        words_in(entry).into_iter().filter(is_wanted).collect()
    };
    let Value::Array(array) = value else {
        let kept = keep(value);
        return rewrite(value, &[kept, missing].concat());
    };
    let kept: Vec<Vec<String>> = array.iter().map(keep).collect();
    // Append before removing, while the old entries still show the array's layout.
    for word in missing {
        append(array, word);
    }
    for (index, words) in kept.iter().enumerate().rev() {
        match array.get_mut(index) {
            Some(entry) if !words.is_empty() => rewrite(entry, words),
            _ => remove(array, index),
        }
    }
}

/// Rewrites a string, with the separator that it had.
fn rewrite(value: &mut Value, words: &[String]) {
    let old = words_in(value);
    if old == words {
        return;
    }
    let text = value.as_str().unwrap_or_default().trim();
    let separators = [", ", ",", "; ", ";", " "];
    let separator = separators
        .into_iter()
        .find(|s| old.len() > 1 && text.contains(s));
    let decor = value.decor().clone();
    *value = words.join(separator.unwrap_or(",")).into();
    *value.decor_mut() = decor;
}

fn append(array: &mut Array, word: String) {
    let closing = take_closing(array);
    let mut on_own_line = array
        .iter()
        .filter_map(|entry| Some(prefix(entry).rsplit_once('\n')?.1.to_owned()));
    let indent = on_own_line.next();
    drop(on_own_line);
    let (before, closing) = match (closing.rfind('\n'), indent) {
        (Some(at), indent) => {
            let indent = indent.as_deref().unwrap_or("    ");
            (format!("{}\n{indent}", &closing[..at]), &closing[at..])
        }
        (None, Some(indent)) => (format!("\n{indent}"), closing.as_str()),
        (None, None) if array.is_empty() => (closing.clone(), closing.as_str()),
        (None, None) => (" ".to_owned(), closing.as_str()),
    };
    array.push_formatted(Value::from(word).decorated(before, ""));
    array.set_trailing(closing);
}

/// Removes an entry, and the comment after it if it has a line to itself.
///
/// `toml_edit` stores the text between two entries, including the first one's comment, as the
/// second one's prefix.
fn remove(array: &mut Array, index: usize) {
    let closing = take_closing(array);
    array.set_trailing(&closing);
    let before = prefix(&array.remove(index)).to_owned();
    let after = array.get(index).map_or(closing.as_str(), prefix);
    let joined = match (before.rfind('\n'), after.find('\n')) {
        (Some(line_start), Some(line_end)) => [&before[..line_start], &after[line_end..]].concat(),
        (None, Some(_)) => after.to_owned(),
        (None, None) if index == array.len() => after.to_owned(),
        (_, None) => before,
    };
    match array.get_mut(index) {
        Some(next) => next.decor_mut().set_prefix(joined),
        None => array.set_trailing(joined),
    }
}

/// Returns the text before the closing bracket. Without a trailing comma, `toml_edit` stores that
/// as the last entry's suffix, which is cleared.
fn take_closing(array: &mut Array) -> String {
    let trailing = text(Some(array.trailing())).to_owned();
    let Some(last) = array.iter_mut().last() else {
        return trailing;
    };
    let suffix = text(last.decor().suffix()).to_owned();
    last.decor_mut().set_suffix("");
    suffix + &trailing
}

fn prefix(value: &Value) -> &str {
    text(value.decor().prefix())
}

fn text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}
