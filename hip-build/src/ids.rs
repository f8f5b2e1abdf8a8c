//! Typed indices, so that a list of units cannot be indexed by an arch.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use hip_toolchain::support::CollectVec;

/// A position in an [`IdVec`].
pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(usize);

        impl Id for $name {
            fn from_index(index: usize) -> Self {
                Self(index)
            }

            fn index(self) -> usize {
                self.0
            }
        }
    };
}

id! {
    /// A source file or foreign object of the build.
    UnitId
}
id! {
    /// One of the archs being built.
    ArchId
}
id! {
    /// A link group.
    GroupId
}
id! {
    /// The library being built, or the device library of a dependency.
    LibraryId
}
id! {
    /// One set of flags of one library: its own, or those of some of its files.
    FlagSetId
}
id! {
    /// A job that was added to a runner.
    JobId
}

impl LibraryId {
    /// The library being built.
    pub const OWN: Self = Self(0);
}

impl FlagSetId {
    /// The flags of the library being built.
    pub const OWN: Self = Self(0);
}

impl ArchId {
    pub const FIRST: Self = Self(0);
}

/// A `Vec` that only IDs of type `I` can index.
#[derive(Clone, Debug)]
pub struct IdVec<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> IdVec<I, T> {
    pub fn push(&mut self, value: T) -> I {
        self.0.push(value);
        I::from_index(self.0.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn ids(&self) -> Ids<I> {
        Ids::up_to(self.0.len())
    }

    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    pub fn iter(&self) -> Iter<'_, I, T> {
        Iter(self.ids(), &self.0)
    }
}

/// The IDs of a list, in order. Unlike a chain of adapters, it is compiled once for all lists.
#[derive(Clone)]
pub struct Ids<I>(Range<usize>, PhantomData<I>);

impl<I> Ids<I> {
    pub fn up_to(count: usize) -> Self {
        Self(0..count, PhantomData)
    }
}

impl<I: Id> Iterator for Ids<I> {
    type Item = I;

    fn next(&mut self) -> Option<I> {
        self.0.next().map(I::from_index)
    }
}

/// The values of an [`IdVec`] with their IDs.
pub struct Iter<'a, I, T>(Ids<I>, &'a [T]);

impl<'a, I: Id, T> Iterator for Iter<'a, I, T> {
    type Item = (I, &'a T);

    fn next(&mut self) -> Option<Self::Item> {
        let id = self.0.next()?;
        Some((id, &self.1[id.index()]))
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<V: IntoIterator<Item = T>>(values: V) -> Self {
        Self(values.into_iter().collect_vec(), PhantomData)
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}
