//! Chaincode definitions, as `_lifecycle` and `lscc` store them.

use super::{ApplicationPolicy, SignaturePolicy};

messages! {
    struct StateMetadata<'a> {
        1 datatype: &'a str,
        2 fields: Vec<&'a str>,
    }
    struct StateData<'a> {
    } oneof value: StateValue<'a> {
        1 Integer(i64),
        2 Bytes(&'a [u8]),
        3 Text(&'a str),
    }
    struct EndorsementInfo<'a> {
        1 version: &'a str,
        2 init_required: bool,
        3 plugin: &'a str,
    }
    struct ValidationInfo<'a> {
        1 plugin: &'a str,
        2 parameter: &'a [u8],
    }
    struct CollectionPackage<'a> {
        1 collections: Vec<CollectionConfig<'a>>,
    }
    struct CollectionConfig<'a> {
        1 fixed: Option<StaticCollection<'a>>,
    }
    struct StaticCollection<'a> {
        1 name: &'a str,
        2 members: Option<CollectionMembers<'a>>,
        3 required_peers: i32,
        4 maximum_peers: i32,
        5 block_to_live: u64,
        6 member_only_read: bool,
        7 member_only_write: bool,
        8 endorsement_policy: Option<ApplicationPolicy<'a>>,
    }
    struct CollectionMembers<'a> {
        1 policy: Option<SignaturePolicy<'a>>,
    }
    /// The record that `lscc` keeps of a chaincode.
    struct ChaincodeData<'a> {
        1 name: &'a str,
        2 version: &'a str,
        3 escc: &'a str,
        4 vscc: &'a str,
        5 policy: &'a [u8],
        6 data: &'a [u8],
        7 id: &'a [u8],
        8 instantiation_policy: &'a [u8],
    }
}
