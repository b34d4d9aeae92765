//! What each validation code means, with no ledger at hand.

use crate::inspect::value::{Answer, list};
use crate::ledger::Code;

const RESIMULATE: &str = "Yes, as a new transaction: get it endorsed again, so that it sees the \
                          current state. The same envelope will not pass.";
const FIX_CLIENT: &str = "No. Correct the client or the SDK that built it.";
const NEVER_RECORDED: &str = "No. Audit the ledger, since the flag may have been changed.";

struct Guide {
    meaning: &'static str,
    causes: &'static [&'static str],
    retry: &'static str,
}

/// Reads a code's number, or its name in any case.
pub fn parse_code(text: &str) -> Option<Code> {
    let name = text.trim().to_ascii_uppercase().replace(['-', ' '], "_");
    let by_name = || (0..=u8::MAX).map(Code).find(|code| code.to_string() == name);
    name.parse().ok().map(Code).or_else(by_name)
}

/// The code's meaning, its usual causes, and whether a retry helps.
pub fn explain_code(code: Code) -> Answer {
    let Guide { meaning, causes, retry } = guide(code);
    Answer {
        summary: format!("{code} ({}): {meaning}", code.0),
        details: fields! {
            "code": code,
            "number": code.0,
            "usual_causes": list(causes.iter().copied()),
            "retry_helps": retry.starts_with("Yes"),
            "retry": retry,
        },
    }
}

pub(super) fn retry_advice(code: Code) -> &'static str {
    guide(code).retry
}

/// For a code that Fabric defines, but whose fault an earlier check catches under another.
fn unusual(meaning: &'static str) -> (&'static str, &'static [&'static str], &'static str) {
    let causes = &[
        "A standard peer stops at an earlier check and records another code, so this one is not a \
         standard peer's.",
    ];
    (meaning, causes, NEVER_RECORDED)
}

fn guide(code: Code) -> Guide {
    let (meaning, causes, retry): (_, &[_], _) = match code {
        Code::VALID => (
            "The transaction passed every check, and its writes took effect.",
            &[],
            "No need. The same envelope again would be a DUPLICATE_TXID.",
        ),
        Code::BAD_PAYLOAD => (
            "The envelope's payload does not decode.",
            &["The client signed something other than a serialized Payload."],
            FIX_CLIENT,
        ),
        Code::BAD_COMMON_HEADER => (
            "The headers are missing or not acceptable.",
            &[
                "The header's type is not that of a transaction or a configuration.",
                "The epoch is not 0.",
                "The nonce or the creator is empty.",
            ],
            FIX_CLIENT,
        ),
        Code::BAD_CREATOR_SIGNATURE => (
            "The client is not a valid member of the channel, or did not sign these bytes.",
            &[
                "The certificate was revoked, or its organisation removed, before the block.",
                "The MSP id is misspelt, or the certificate comes from another CA.",
                "The private key is not the certificate's, or the ECDSA signature is in high-S \
                 form.",
            ],
            "No, not before the identity or the signing is corrected.",
        ),
        Code::INVALID_ENDORSER_TRANSACTION => (
            "The transaction is not one proposal together with its endorsers' response.",
            &[
                "The proposal was changed after endorsement, or still holds its transient data.",
                "The responses belong to another proposal.",
                "It has no action or several, or a part does not decode.",
            ],
            FIX_CLIENT,
        ),
        Code::INVALID_CONFIG_TRANSACTION => (
            "A configuration transaction holds no configuration.",
            &["Something other than an orderer built it."],
            "No. Submit a configuration update, and let the orderers make the configuration.",
        ),
        Code::UNSUPPORTED_TX_PAYLOAD => (
            "A configuration update reached the ledger as it was submitted.",
            &["The orderer did not turn it into a configuration."],
            "No, not through the same orderer.",
        ),
        Code::BAD_PROPOSAL_TXID => (
            "The id is not the SHA-256 of the nonce and the creator, in lower-case hexadecimal.",
            &[
                "The client chose its own id.",
                "The nonce or the identity changed after the id was made.",
            ],
            FIX_CLIENT,
        ),
        Code::DUPLICATE_TXID => (
            "An earlier transaction has the same id. Even an invalid one in an earlier block uses \
             its id up.",
            &[
                "The client sent the envelope again after a timeout, and both copies were ordered.",
                "The client reused a nonce.",
            ],
            "No. Look at the first use: if that is valid, the work is done. If not, make a new \
             proposal, with a new id.",
        ),
        Code::ENDORSEMENT_POLICY_FAILURE => (
            "The endorsements do not meet the policy of a chaincode, a collection or a key.",
            &[
                "The client asked too few organisations, or the wrong ones.",
                "A written key, a collection or a called chaincode has a policy of its own.",
                "The endorsers gave different results, so some signatures are over other bytes.",
                "An endorser has the wrong role, is revoked, or comes from an unknown CA.",
                "The policy changed between endorsement and ordering.",
            ],
            "No, not with the same endorsers. Get it endorsed again by those that the policy asks \
             for.",
        ),
        Code::MVCC_READ_CONFLICT => (
            "A key that the transaction read was changed between its endorsement and its place in \
             the ledger.",
            &[
                "Several clients update one key, such as a counter or a balance, at the same time.",
                "A client sends its next update before the last one is committed.",
                "The endorsing peer was behind the others.",
                "The chaincode was redefined in between.",
            ],
            RESIMULATE,
        ),
        Code::PHANTOM_READ_CONFLICT => (
            "A range of keys that the transaction read gives other results at its place in the \
             ledger.",
            &[
                "Another transaction added, changed or deleted a key in the range.",
                "A function that writes also scans a wide range, or a partial composite key.",
            ],
            RESIMULATE,
        ),
        Code::EXPIRED_CHAINCODE => (
            "The endorsers ran another version of the chaincode than lscc records. Only below \
             capability V2_0.",
            &[
                "The chaincode was upgraded between endorsement and ordering.",
                "The endorsing peer was behind the others.",
            ],
            RESIMULATE,
        ),
        Code::CHAINCODE_VERSION_CONFLICT => (
            "Another transaction of the same block upgrades the chaincode. Only below capability \
             V2_0.",
            &[
                "The chaincode was upgraded while it was in use.",
                "Two upgrades landed in one block.",
            ],
            RESIMULATE,
        ),
        Code::BAD_HEADER_EXTENSION => (
            "The part of the header that names the chaincode does not decode.",
            &["The client put something other than a ChaincodeHeaderExtension there."],
            FIX_CLIENT,
        ),
        Code::BAD_RESPONSE_PAYLOAD => (
            "The endorsers' response holds no chaincode result that decodes.",
            &["A custom endorsement plug-in, or the client, built the response wrongly."],
            FIX_CLIENT,
        ),
        Code::BAD_RWSET => (
            "The read-write set does not decode.",
            &["A key is not valid UTF-8.", "The set was built or changed outside a peer."],
            "No. Correct the key, or whatever built the set.",
        ),
        Code::ILLEGAL_WRITESET => (
            "The read-write set has a form that is not allowed.",
            &[
                "It lists a chaincode twice.",
                "Below capability V2_0, an application writes to a system chaincode, or escc or \
                 vscc is invoked.",
            ],
            "No. Correct the chaincode, or whatever built the set.",
        ),
        Code::INVALID_WRITESET => (
            "The state database, CouchDB, cannot store a write.",
            &[
                "A key is empty, or starts with an underscore.",
                "A JSON value has a top-level member that starts with an underscore, or is named \
                 ~version.",
            ],
            "No. Change the key or the value in the chaincode.",
        ),
        Code::INVALID_CHAINCODE => (
            "A chaincode that the transaction invokes or writes to has no definition, or is named \
             inconsistently.",
            &[
                "The definition is not committed, or is committed in the same block.",
                "The header and the response name different chaincodes, or the version is empty.",
                "A deployment through lscc was sent to a channel with capability V2_0.",
            ],
            "No, not before the definition is committed or the name is corrected.",
        ),
        Code::NOT_VALIDATED => (
            "No verdict was reached. A peer starts from this flag, and commits no block that \
             still has it.",
            &["The block was saved before a peer had judged it."],
            "No. Look at the same block on a peer.",
        ),
        Code::INVALID_OTHER_REASON => (
            "The transaction failed a check that has no code of its own.",
            &[
                "The envelope or the event does not decode, or the event names another chaincode.",
                "The header or the response names no chaincode.",
                "Below capability V2_0, all that is INVALID_CHAINCODE from then on, such as a \
                 chaincode that is not instantiated.",
            ],
            "No, not before the cause is corrected.",
        ),
        Code::TARGET_CHAIN_NOT_FOUND => (
            "The transaction names another channel than its block, one that the peer has also \
             joined.",
            &["A faulty orderer put it in the wrong channel."],
            "No, not through the same orderer.",
        ),
        Code::NIL_ENVELOPE => unusual("The block's entry holds no envelope."),
        Code::UNKNOWN_TX_TYPE => unusual("The peer has no rules for the header's type."),
        Code::MARSHAL_TX_ERROR => unusual("The peer could not encode the envelope again."),
        Code::NIL_TXACTION => {
            unusual("The transaction has no action whose writes could be applied.")
        }
        Code::BAD_CHANNEL_HEADER => unusual("The channel header does not decode."),
        _ => (
            "Fabric has no such code.",
            &[
                "The flag was changed afterwards.",
                "The number is a gRPC or chaincode status, and not a validation code.",
            ],
            NEVER_RECORDED,
        ),
    };
    Guide { meaning, causes, retry }
}
