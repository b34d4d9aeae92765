//! Hashing and signatures, in batches.
