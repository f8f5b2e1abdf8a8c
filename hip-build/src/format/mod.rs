//! Binary and text formats, as functions over byte slices.
