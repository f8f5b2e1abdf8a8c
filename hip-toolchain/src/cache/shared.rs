//! The environment variables that configure the cache shared between projects.

use camino::Utf8Path;

use crate::cache::folder::Folder;
use crate::error::{Error, ErrorKind, Result};
use crate::support::env::Env;

/// The variable that names the shared cache.
pub const VARIABLE: &str = "HIP_BUILD_CACHE";

/// Returns the cache folder that `HIP_BUILD_CACHE` names, if it is set.
pub fn folder(env: &Env) -> Result<Option<Folder>> {
    match env.peek(VARIABLE).map(Utf8Path::new) {
            Some(folder) if folder.is_relative() => Err(Error::new(
                ErrorKind::Config,
                format!("`HIP_BUILD_CACHE` is the relative path `{folder}`, but each build script runs in another folder"),
            )
            .help("make it absolute, or set it under `[env]` in .cargo/config.toml with `relative = true`")),
            folder => Ok(folder.map(Folder::inside)),
        }
}

/// Returns the shared cache's size limit in bytes, from `HIP_BUILD_CACHE_SIZE`.
pub fn size_limit(env: &Env) -> Result<u64> {
    const NAME: &str = "HIP_BUILD_CACHE_SIZE";
    parse_size(env.peek(NAME).unwrap_or("5G")).map_err(|error| error.within(format!("`{NAME}`")))
}

/// Parses a size such as `500M` or `1.5 GiB`. Units are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let unit = unit.trim_end_matches('b').trim_end_matches('i');
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|known| *known == unit);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => {
            Ok((number * 1024f64.powi(power as i32)) as u64)
        }
        _ => Err(
            Error::new(ErrorKind::Config, format!("`{text}` is not a size"))
                .help("write a number and a unit, such as `500M` or `5G`"),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_units() {
        for (text, bytes) in [
            ("12", 12),
            ("2k", 2048),
            ("1.5 GiB", 3 << 29),
            ("5MB", 5 << 20),
        ] {
            assert_eq!(parse_size(text).unwrap(), bytes);
        }
        assert!(
            ["", "lots", "-1G", "5 miles"]
                .iter()
                .all(|text| parse_size(text).is_err())
        );
    }
}
