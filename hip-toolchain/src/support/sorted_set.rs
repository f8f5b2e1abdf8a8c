//! An ordered set that is cheap to compile.

use std::borrow::Borrow;
use std::ops::Deref;

/// A set stored as a sorted vector, which it dereferences to.
///
/// It stands in for `BTreeSet`, of which each element type costs every user's first build about
/// 6,000 lines of generated code. Inserting moves later elements, which is fast at a build's sizes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SortedSet<T>(Vec<T>);

impl<T> SortedSet<T> {
    /// Makes an empty set.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Returns the elements in order.
    pub fn into_vec(self) -> Vec<T> {
        self.0
    }
}

impl<T: Ord> SortedSet<T> {
    /// Adds an element, and returns whether it is new.
    pub fn insert(&mut self, value: T) -> bool {
        let Err(position) = self.0.binary_search(&value) else {
            return false;
        };
        self.0.insert(position, value);
        true
    }

    /// Returns whether the set has an element, by binary search.
    pub fn contains<Q: Ord + ?Sized>(&self, value: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.0
            .binary_search_by(|element| element.borrow().cmp(value))
            .is_ok()
    }

    /// Adds elements.
    pub fn extend(&mut self, values: impl IntoIterator<Item = T>) {
        for value in values {
            self.insert(value);
        }
    }
}

impl<T> Default for SortedSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Deref for SortedSet<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Ord> FromIterator<T> for SortedSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut set = Self::new();
        set.extend(values);
        set
    }
}

impl<T> IntoIterator for SortedSet<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a SortedSet<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_are_unique_and_in_order() {
        let mut set = SortedSet::from_iter([3, 1, 3]);
        assert!(set.insert(2) && !set.insert(1));
        assert!(set.contains(&2) && !set.contains(&4));
        assert_eq!(set.into_vec(), [1, 2, 3]);
    }
}
