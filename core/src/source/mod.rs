//! Finds channels in what the user points at, and streams their blocks.
