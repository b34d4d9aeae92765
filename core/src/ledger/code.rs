//! Fabric's transaction validation codes.

use std::fmt;

/// A transaction's validation code, as a peer records it beside the block.
///
/// Any byte is a code, since a recorded one may have been tampered with. It displays as Fabric's
/// name for it, or as `UNKNOWN_<number>`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Code(pub u8);

macro_rules! codes {
    ($($number:literal $name:ident)*) => {
        impl Code {
            $(#[doc = concat!("Code ", $number, ".")] pub const $name: Self = Self($number);)*

            /// Fabric's name for the code, if it has one.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    0 VALID
    1 NIL_ENVELOPE
    2 BAD_PAYLOAD
    3 BAD_COMMON_HEADER
    4 BAD_CREATOR_SIGNATURE
    5 INVALID_ENDORSER_TRANSACTION
    6 INVALID_CONFIG_TRANSACTION
    7 UNSUPPORTED_TX_PAYLOAD
    8 BAD_PROPOSAL_TXID
    9 DUPLICATE_TXID
    10 ENDORSEMENT_POLICY_FAILURE
    11 MVCC_READ_CONFLICT
    12 PHANTOM_READ_CONFLICT
    13 UNKNOWN_TX_TYPE
    14 TARGET_CHAIN_NOT_FOUND
    15 MARSHAL_TX_ERROR
    16 NIL_TXACTION
    17 EXPIRED_CHAINCODE
    18 CHAINCODE_VERSION_CONFLICT
    19 BAD_HEADER_EXTENSION
    20 BAD_CHANNEL_HEADER
    21 BAD_RESPONSE_PAYLOAD
    22 BAD_RWSET
    23 ILLEGAL_WRITESET
    24 INVALID_WRITESET
    25 INVALID_CHAINCODE
    254 NOT_VALIDATED
    255 INVALID_OTHER_REASON
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => f.pad(&format!("UNKNOWN_{}", self.0)),
        }
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
