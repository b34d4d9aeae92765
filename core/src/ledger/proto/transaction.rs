//! The layers of an endorser transaction, from the outside in.

use std::collections::BTreeMap;

messages! {
    struct ChaincodeHeaderExtension<'a> {
        2 chaincode_id: Option<ChaincodeId<'a>>,
    }
    struct ChaincodeId<'a> {
        1 path: &'a str,
        2 name: &'a str,
        3 version: &'a str,
    }
    struct TransactionMessage<'a> {
        1 actions: Vec<TransactionAction<'a>>,
    }
    struct TransactionAction<'a> {
        1 header: &'a [u8],
        2 payload: &'a [u8],
    }
    struct ChaincodeActionPayload<'a> {
        1 proposal_payload: &'a [u8],
        2 action: Option<EndorsedAction<'a>>,
    }
    struct EndorsedAction<'a> {
        1 response_payload: &'a [u8],
        2 endorsements: Vec<Endorsement<'a>>,
    }
    struct Endorsement<'a> {
        1 endorser: &'a [u8],
        2 signature: &'a [u8],
    }
    struct ResponsePayload<'a> {
        1 proposal_hash: &'a [u8],
        2 extension: &'a [u8],
    }
    struct ChaincodeAction<'a> {
        1 results: &'a [u8],
        2 events: &'a [u8],
        3 response: Option<Response<'a>>,
        4 chaincode_id: Option<ChaincodeId<'a>>,
    }
    struct Response<'a> {
        1 status: i32,
        2 message: &'a str,
        3 payload: &'a [u8],
    }
    struct ChaincodeEvent<'a> {
        1 chaincode_id: &'a str,
        2 tx_id: &'a str,
        3 name: &'a str,
        4 payload: &'a [u8],
    }
    struct ProposalPayload<'a> {
        1 input: &'a [u8],
        2 transient: BTreeMap<&'a str, &'a [u8]>,
    }
    struct InvocationSpec<'a> {
        1 spec: Option<ChaincodeSpec<'a>>,
    }
    struct ChaincodeSpec<'a> {
        1 language: i32,
        2 chaincode_id: Option<ChaincodeId<'a>>,
        3 input: Option<ChaincodeInput<'a>>,
        4 timeout: i32,
    }
    struct ChaincodeInput<'a> {
        1 args: Vec<&'a [u8]>,
        2 decorations: BTreeMap<&'a str, &'a [u8]>,
        3 is_init: bool,
    }
}
