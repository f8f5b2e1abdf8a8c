//! Filling a `Vec` from an iterator in a way that is cheap to compile.
//!
//! `std` specialises `collect` and `extend` through a dozen generic functions, which an unoptimised
//! build generates anew for each iterator's type. These loops need one.

/// Stands in for `Iterator::collect::<Vec<_>>`.
pub trait CollectVec: Iterator + Sized {
    /// Returns the items in order.
    #[expect(
        clippy::while_let_on_iterator,
        reason = "`for` would add an `into_iter`"
    )]
    fn collect_vec(mut self) -> Vec<Self::Item> {
        let mut items = Vec::new();
        while let Some(item) = self.next() {
            items.push(item);
        }
        items
    }
}

impl<I: Iterator> CollectVec for I {}

/// Stands in for `Vec::extend`.
pub trait PushAll<T> {
    /// Appends the items in order.
    fn push_all(&mut self, items: impl IntoIterator<Item = T>);
}

impl<T> PushAll<T> for Vec<T> {
    fn push_all(&mut self, items: impl IntoIterator<Item = T>) {
        for item in items {
            self.push(item);
        }
    }
}
