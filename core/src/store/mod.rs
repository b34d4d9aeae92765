//! State, history, verdicts, ids and the savepoint.
