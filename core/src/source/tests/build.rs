//! Small chains, and folders and archives of them.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use fabreplay_crypto::sha256;
use tempfile::TempDir;

use crate::ledger::BlockParts;
use crate::ledger::proto::wire::put_length_prefixed;
use crate::ledger::proto::{
    BlockHeader, BlockMessage, BytesList, ChannelHeader, Envelope, Header, Message, Payload,
};

pub type Files = Vec<(String, Vec<u8>)>;

/// One chain, in both of Fabric's encodings.
#[derive(Default)]
pub struct Chain {
    pub bodies: Vec<Vec<u8>>,
    pub records: Vec<Vec<u8>>,
    pub singles: Vec<Vec<u8>>,
}

impl Chain {
    pub const LENGTH: usize = 6;

    /// A peer's copy. `run` tells apart chains of one channel.
    pub fn new(channel: &str, run: u8) -> Self {
        Self::of(&envelope(channel, 3, &[run; 60]), &[b"signature", b"", &[0, 11], b"", b"commit"])
    }

    pub fn from_orderer(channel: &str, run: u8) -> Self {
        Self::of(&envelope(channel, 3, &[run; 60]), &[b"signature", b"", b"", b"", b""])
    }

    /// Each block holds the envelope twice.
    pub fn of(envelope: &[u8], slots: &[&[u8]]) -> Self {
        let (mut chain, mut previous_hash) = (Self::default(), Vec::new());
        for number in 0..Self::LENGTH as u64 {
            let (envelopes, slots) = (vec![envelope; 2], slots.to_vec());
            let data_hash = &sha256(&envelopes);
            let header = BlockHeader { number, previous_hash: &previous_hash, data_hash };
            let single = BlockMessage {
                header: Some(header.clone()),
                data: Some(BytesList { items: envelopes.clone() }),
                metadata: Some(BytesList { items: slots.clone() }),
            };
            let parts = BlockParts { header, envelopes, slots };
            let mut record = Vec::new();
            put_length_prefixed(&mut record, &parts.to_record_body());
            chain.singles.push(single.encode());
            chain.bodies.push(parts.to_record_body());
            chain.records.push(record);
            previous_hash = parts.hash().to_vec();
        }
        chain
    }

    pub fn offset(&self, number: usize) -> usize {
        self.records[..number].iter().map(Vec::len).sum()
    }

    pub fn file(&self, name: &str, numbers: std::ops::Range<usize>) -> (String, Vec<u8>) {
        (name.to_owned(), self.records[numbers].concat())
    }

    /// Single blocks, under `name` with each number in place of `#`.
    pub fn fetched(&self, name: &str, numbers: impl IntoIterator<Item = usize>) -> Files {
        let file = |n: usize| (name.replace('#', &n.to_string()), self.singles[n].clone());
        numbers.into_iter().map(file).collect()
    }
}

pub fn envelope(channel_id: &str, kind: i32, data: &[u8]) -> Vec<u8> {
    let channel_header = &ChannelHeader { kind, channel_id, ..ChannelHeader::default() }.encode();
    let header = Some(Header { channel_header, signature_header: b"" });
    Envelope { payload: &Payload { header, data }.encode(), signature: b"signed" }.encode()
}

pub fn file(name: &str, bytes: impl AsRef<[u8]>) -> (String, Vec<u8>) {
    (name.to_owned(), bytes.as_ref().to_vec())
}

pub fn folder(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().map(Path::to_owned).unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

pub fn xz(bytes: &[u8]) -> Vec<u8> {
    liblzma::encode_all(bytes, 0).unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(bytes, Default::default()).read_to_end(&mut packed).unwrap();
    packed
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
}

/// Names are written as they are given, whatever they lead to.
pub fn tar(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        archive.append(&header, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn zip(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, bytes) in files {
        let method = rawzip::CompressionMethod::DEFLATE;
        let (mut entry, config) =
            archive.new_file(name.as_str()).compression_method(method).start().unwrap();
        let encoder = flate2::write::DeflateEncoder::new(&mut entry, Default::default());
        let mut writer = config.wrap(encoder);
        writer.write_all(bytes).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}
