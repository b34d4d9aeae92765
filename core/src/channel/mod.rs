//! Who may do what: configuration, MSPs, identities and policies.
