//! Arch lists as people write them, and what their words stand for.

use super::amd::PROCESSORS;
use super::any::Arch;
use super::names::{ALL, NATIVE, unknown};
use super::nvidia::NVIDIA_PROCESSORS;
use super::origin::Origin;
use super::target_id::TargetId;
use crate::error::Result;
use crate::support::{CollectVec, PushAll};

/// An arch list split into words, each with the location where it was written.
#[derive(Clone, Debug)]
pub struct List {
    origin: Origin,
    words: Vec<Word>,
}

/// One word of a [`List`].
#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    /// Where it was written, for error messages.
    pub location: String,
}

/// What a word stands for, once sets have been replaced by their contents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// An arch or a product.
    Arch(Arch),
    /// A family's name and members.
    Family(String, Vec<Arch>),
    /// [`ALL`].
    All,
    /// [`NATIVE`].
    Native,
}

impl List {
    /// Splits `text` into a list.
    pub fn new(origin: Origin, text: &str) -> Self {
        let location = origin.to_string();
        let mut list = Self::empty(origin);
        list.push(text, &location);
        list
    }

    /// Makes one list from several strings, such as the values of a repeated option.
    pub fn joined(origin: Origin, texts: &[String]) -> Self {
        Self::new(origin, &texts.join(","))
    }

    pub(crate) fn empty(origin: Origin) -> Self {
        let words = Vec::new();
        Self { origin, words }
    }

    pub(crate) fn push(&mut self, text: &str, location: &str) {
        self.words.push_all(Self::split(text).map(|word| Word {
            text: word.to_ascii_lowercase(),
            location: location.to_owned(),
        }));
    }

    /// Splits `text` at separators, keeping the letter case.
    pub fn split(text: &str) -> impl Iterator<Item = &str> {
        text.split(is_separator).filter(|word| !word.is_empty())
    }

    /// Returns where the list was written.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Returns the words, in lower case.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(|word| word.text.as_str())
    }

    pub(crate) fn located_words(&self) -> &[Word] {
        &self.words
    }
}

impl Item {
    /// Returns the item's canonical spelling.
    pub fn word(&self) -> String {
        match self {
            Self::Arch(arch) => arch.to_string(),
            Self::Family(name, _) => name.clone(),
            Self::All => ALL.to_owned(),
            Self::Native => NATIVE.to_owned(),
        }
    }

    /// Returns the archs that the item means on every machine, which for `all` and `native` are
    /// none.
    pub fn archs(&self) -> &[Arch] {
        match self {
            Self::Arch(arch) => std::slice::from_ref(arch),
            Self::Family(_, members) => members,
            Self::All | Self::Native => &[],
        }
    }

    /// Parses a word that is not a set's name. `set_names` serve only as suggestions.
    pub(crate) fn parse(word: &str, set_names: &[&str]) -> Result<Self> {
        match word {
            ALL => return Ok(Self::All),
            NATIVE => return Ok(Self::Native),
            _ => {}
        }
        let error = match word.parse() {
            Ok(arch) => return Ok(Self::Arch(arch)),
            Err(error) => error,
        };
        let family = match word {
            "cdna" | "rdna" => format!("{word}1"),
            _ => word.replace(['-', '_'], ""),
        };
        let members = processors()
            .filter_map(|(name, arch)| (name == family).then_some(arch))
            .collect_vec();
        if !members.is_empty() {
            Ok(Self::Family(family, members))
        } else if word.contains(':') {
            Err(error)
        } else {
            Err(unknown(word, set_names.iter().copied()))
        }
    }
}

/// Returns whether `name` is usable for an arch set. A set may shadow a product or a family.
pub fn can_name_a_set(name: &str) -> bool {
    let is_arch = name.parse::<Arch>().is_ok_and(|a| a.to_string() == name);
    !(name.is_empty() || name.contains(is_separator) || [ALL, NATIVE].contains(&name) || is_arch)
}

/// Returns both vendors' processors that can run HIP code, each with its family.
pub fn processors() -> impl Iterator<Item = (&'static str, Arch)> {
    let amd = PROCESSORS.iter().filter(|known| known.runs_hip());
    let amd =
        amd.filter_map(|known| Some((known.family()?, Arch::Amd(TargetId::plain(known.name)))));
    let nvidia = NVIDIA_PROCESSORS.iter();
    amd.chain(nvidia.map(|known| (known.family, Arch::Nvidia(known.arch()))))
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | ';' | '\u{feff}')
}
