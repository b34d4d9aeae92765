//! An independent, offline Hyperledger Fabric peer.
