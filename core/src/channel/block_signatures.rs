//! Who claims to have signed a block, and over which bytes.

use std::sync::Arc;

use super::capabilities::ChannelLevel;
use super::{ChannelConfig, Identity};
use crate::ledger::proto::{DecodeError, IdentifierHeader, Message, Metadata, SignatureHeader};
use crate::ledger::{BlockParts, Slot};

/// An unchecked signature over `value`, `header` and the block's header bytes, in that order.
#[derive(Clone, Debug)]
pub(crate) struct BlockSignature<'a> {
    pub identity: Arc<Identity>,
    pub value: &'a [u8],
    pub header: &'a [u8],
    pub signature: &'a [u8],
}

impl ChannelConfig {
    /// Fabric v3.1.5, `BlockSignatureVerifier`. A BFT signature names its signer by consenter id,
    /// and is left out if the configuration has no such consenter.
    pub fn block_signatures<'a>(
        &self,
        block: &BlockParts<'a>,
    ) -> Result<Vec<BlockSignature<'a>>, DecodeError> {
        let Metadata { value, signatures } = Metadata::decode(block.slot(Slot::Signatures))?;
        let mut claims = Vec::with_capacity(signatures.len());
        for signed in signatures {
            let is_bft = self.layout.level >= ChannelLevel::V3_0
                && signed.signature_header.is_empty()
                && !signed.identifier_header.is_empty();
            let header = if is_bft { signed.identifier_header } else { signed.signature_header };
            let signer = if is_bft {
                self.consenter(IdentifierHeader::decode(header)?.identifier)
            } else {
                Some(SignatureHeader::decode(header)?.creator)
            };
            claims.extend(signer.map(|signer| BlockSignature {
                identity: self.identity(signer),
                value,
                header,
                signature: signed.signature,
            }));
        }
        Ok(claims)
    }

    fn consenter(&self, wanted: u32) -> Option<&[u8]> {
        let (_, identity) = self.layout.consenters.iter().find(|(id, _)| *id == wanted)?;
        Some(identity)
    }
}
