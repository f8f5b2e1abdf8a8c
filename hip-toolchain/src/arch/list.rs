//! Arch lists as people write them, and what their words stand for.

use super::nvidia::NVIDIA_PROCESSORS;
use super::table::PROCESSORS;
use super::{Arch, Origin, TargetId, error};
use crate::error::{Error, Result};
use crate::manifest::Tables;
use crate::spelling;

/// The word for every processor that the toolchain supports.
pub const ALL: &str = "all";
/// The word for the GPUs in this machine.
pub const NATIVE: &str = "native";

/// A list that has been split into words, each of which remembers where it was written.
#[derive(Clone, Debug)]
pub struct List {
    origin: Origin,
    words: Vec<Word>,
}

#[derive(Clone, Debug)]
struct Word {
    text: String,
    place: String,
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
    /// The list in `text`.
    pub fn new(origin: Origin, text: &str) -> Self {
        let place = origin.to_string();
        let mut list = Self::empty(origin);
        list.push(text, &place);
        list
    }

    /// One list of several texts, such as the values of a repeated option.
    pub fn joined(origin: Origin, texts: &[String]) -> Self {
        Self::new(origin, &texts.join(","))
    }

    pub(crate) fn empty(origin: Origin) -> Self {
        let words = Vec::new();
        Self { origin, words }
    }

    pub(crate) fn push(&mut self, text: &str, place: &str) {
        self.words.extend(Self::split(text).map(|word| Word {
            text: word.to_ascii_lowercase(),
            place: place.to_owned(),
        }));
    }

    /// The words of `text`, as written.
    pub fn split(text: &str) -> impl Iterator<Item = &str> {
        text.split(is_separator).filter(|word| !word.is_empty())
    }

    /// Where the list comes from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Its words, in lower case.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(|word| word.text.as_str())
    }

    /// What the words stand for. An empty list is an error.
    pub fn items(&self, tables: &Tables) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        self.collect(tables, &mut Vec::new(), &mut items)?;
        Ok(items)
    }

    fn collect<'a>(
        &'a self,
        tables: &'a Tables,
        open_sets: &mut Vec<&'a str>,
        items: &mut Vec<Item>,
    ) -> Result<()> {
        if self.words.is_empty() {
            return Err(error(format!("{} names no arch", self.origin))
                .help("name one, such as `gfx90a` or `native`, or remove the list"));
        }
        for Word { text, place } in &self.words {
            let Some(set) = tables.set(text) else {
                items.push(Item::parse(text, tables).map_err(|error| error.within(place))?);
                continue;
            };
            if open_sets.contains(&text.as_str()) {
                let chain = open_sets.join(" -> ");
                let message = format!("the set `{text}` contains itself: {chain} -> {text}");
                return Err(error(message).within(place).help("remove one of these"));
            }
            open_sets.push(text);
            set.collect(tables, open_sets, items)?;
            open_sets.pop();
        }
        Ok(())
    }
}

impl Item {
    /// The canonical word for it.
    pub fn word(&self) -> String {
        match self {
            Self::Arch(arch) => arch.to_string(),
            Self::Family(name, _) => name.clone(),
            Self::All => ALL.to_owned(),
            Self::Native => NATIVE.to_owned(),
        }
    }

    /// The archs that it names on every machine, which for `all` and `native` are none.
    pub fn archs(&self) -> &[Arch] {
        match self {
            Self::Arch(arch) => std::slice::from_ref(arch),
            Self::Family(_, members) => members,
            Self::All | Self::Native => &[],
        }
    }

    fn parse(word: &str, tables: &Tables) -> Result<Self> {
        match word {
            ALL => return Ok(Self::All),
            NATIVE => return Ok(Self::Native),
            _ => {}
        }
        let refusal = match word.parse() {
            Ok(arch) => return Ok(Self::Arch(arch)),
            Err(refusal) => refusal,
        };
        let family = match word {
            "cdna" | "rdna" => format!("{word}1"),
            _ => word.replace(['-', '_'], ""),
        };
        let members: Vec<Arch> = processors()
            .filter_map(|(name, arch)| (name == family).then_some(arch))
            .collect();
        if !members.is_empty() {
            Ok(Self::Family(family, members))
        } else if word.contains(':') {
            Err(refusal)
        } else {
            Err(unknown(word, tables.set_names()))
        }
    }
}

/// Whether a list could name a set called `name`. A set may hide a product or a family.
pub fn can_name_a_set(name: &str) -> bool {
    let is_arch = name.parse::<Arch>().is_ok_and(|a| a.to_string() == name);
    !(name.is_empty() || name.contains(is_separator) || [ALL, NATIVE].contains(&name) || is_arch)
}

pub(super) fn unknown<'a>(word: &str, sets: impl IntoIterator<Item = &'a str>) -> Error {
    if word == "amdgcnspirv" {
        return error("`amdgcnspirv` (SPIR-V) is not supported")
            .help("a generic target such as `gfx11-generic` also covers several GPUs");
    }
    let error = error(format!("unknown arch `{word}`"));
    let words = sets.into_iter().map(str::to_owned).chain(vocabulary());
    match spelling::closest(word, words) {
        Some(near) => error.help(format!("did you mean `{near}`?")),
        None => error,
    }
    .help("`cargo hip arch list` shows the archs, products and families")
}

/// Both vendors' processors that can run HIP code, each with its family.
pub(super) fn processors() -> impl Iterator<Item = (&'static str, Arch)> {
    let amd = PROCESSORS.iter().filter(|known| known.runs_hip());
    let amd =
        amd.filter_map(|known| Some((known.family()?, Arch::Amd(TargetId::plain(known.name)))));
    let nvidia = NVIDIA_PROCESSORS.iter();
    amd.chain(nvidia.map(|known| (known.family, Arch::Nvidia(known.arch()))))
}

/// Every built-in word. The data-centre and desktop chips come first, so that they win ties.
pub(super) fn vocabulary() -> impl Iterator<Item = String> {
    let common = ["gfx90a", "gfx942", "gfx1030", "gfx1100", ALL, NATIVE];
    let amd = PROCESSORS.iter().flat_map(|known| {
        let names = std::iter::once(known.name).chain(known.family());
        names.chain(known.products()).map(str::to_owned)
    });
    let nvidia = NVIDIA_PROCESSORS.iter().flat_map(|known| {
        let number = known.arch().capability();
        let archs = [
            format!("sm_{number}"),
            format!("sm_{number}+ptx"),
            format!("compute_{number}"),
            known.family.to_owned(),
        ];
        archs.into_iter().chain(known.products().map(str::to_owned))
    });
    common
        .map(str::to_owned)
        .into_iter()
        .chain(amd)
        .chain(nvidia)
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | ';' | '\u{feff}')
}
