//! The TLA+ models, and the checkers that run on them.
