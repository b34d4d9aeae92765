//! The plan: a TOML file that says who owns what, and where each peer listens.

mod moves;

use std::fmt::{self, Display, Write};
use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use fabreplay_core::Filter;
use fabreplay_core::cluster::Division;
use serde::Deserialize;

use super::folder;
use crate::exit::Failure;
use crate::output::escaped_lines;

const FORMAT: u32 = 1;
const TURN_TLS_ON: &str = "set tls = true, and run `fabreplay cluster keys`";

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub format: u32,
    pub channel: String,
    /// The peer that owns the chaincodes that are not listed.
    #[serde(default)]
    pub others: usize,
    /// How many moves have led to it.
    #[serde(default)]
    pub moves: u64,
    #[serde(default)]
    pub tls: bool,
    /// The folder of keys, from the plan's own.
    pub keys: Option<PathBuf>,
    /// The public key that signs sparse blocks, in hex.
    pub feeder_key: Option<String>,
    #[serde(rename = "peer")]
    pub peers: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    pub address: Address,
    #[serde(default)]
    pub chaincodes: Vec<String>,
    /// It takes no blocks: it is yet to join, or has retired.
    #[serde(default)]
    pub standby: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Address {
    /// A name, or an IP address without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn loopback(port: u16) -> Self {
        Self { host: "127.0.0.1".into(), port }
    }

    /// A name counts as elsewhere, whatever it stands for today.
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    }
}

pub fn parse_host(text: &str) -> Result<String, String> {
    let host = text.trim();
    let host = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'));
    match host.parse::<IpAddr>().is_ok() || (is_name && !host.is_empty()) {
        true => Ok(host.to_ascii_lowercase()),
        false => Err(format!("{host:?} is neither a host's name nor an IP address")),
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (host, port) = text.trim().rsplit_once(':').unwrap_or_default();
        let port = port.parse().ok().filter(|&port| port > 0);
        let port = port.ok_or("write an address as HOST:PORT, with a port from 1 to 65535")?;
        Ok(Self { host: parse_host(host)?, port })
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl Plan {
    /// With a list of chaincodes and an address for each peer.
    pub fn new(
        channel: &str,
        others: usize,
        peers: impl Iterator<Item = (Vec<String>, Address)>,
    ) -> Self {
        let peers: Vec<_> = peers
            .map(|(chaincodes, address)| Member { address, chaincodes, standby: false })
            .collect();
        let tls = !peers.iter().all(|peer| peer.address.is_loopback());
        let channel = channel.into();
        Self { format: FORMAT, channel, others, moves: 0, tls, keys: None, feeder_key: None, peers }
    }

    pub fn of_division(division: &Division, addresses: impl Iterator<Item = Address>) -> Self {
        let filters: Vec<_> = (0..division.peers()).map(|rank| division.filter(rank)).collect();
        let others = filters.iter().position(|filter| matches!(filter, Filter::AllBut(_)));
        let lists = filters.into_iter().map(|filter| match filter {
            Filter::Only(names) => names.into_iter().collect(),
            Filter::AllBut(_) => Vec::new(),
        });
        let mut plan =
            Self::new(division.channel(), others.unwrap_or_default(), lists.zip(addresses));
        (0..)
            .zip(&mut plan.peers)
            .for_each(|(rank, peer)| peer.standby = !division.is_member(rank));
        Self { moves: division.moves(), ..plan }
    }

    /// `path` is the file, or the folder of a `cluster run`.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let path = &if path.is_dir() { folder::plan(path) } else { path.into() };
        let text = fs::read_to_string(path).map_err(|error| {
            let hint = "name a plan in UTF-8, such as `fabreplay cluster plan` writes";
            Failure::new(format!("cannot read the plan {path:?}: {error}"), Some(hint.into()))
        })?;
        let mut plan = Self::parse(&text).map_err(|(cause, hint)| {
            Failure::new(format!("plan {path:?}: {}", escaped_lines(cause.trim_end())), Some(hint))
        })?;
        plan.keys = plan.keys.map(|keys| path.parent().unwrap_or(path).join(keys));
        Ok(plan)
    }

    /// An error comes with what to do about it.
    fn parse(text: &str) -> Result<Self, (String, String)> {
        #[derive(Deserialize)]
        struct Heading {
            format: u32,
        }
        let malformed = |error: toml::de::Error| (error.to_string(), "correct that line".into());
        let Heading { format } = toml::from_str(text).map_err(malformed)?;
        if format != FORMAT {
            let cause = format!("it has format {format}, and this fabreplay reads format {FORMAT}");
            return Err((cause, "upgrade fabreplay, or make a new plan".into()));
        }
        let mut plan: Self = toml::from_str(text).map_err(malformed)?;
        let names = plan.peers.iter_mut().flat_map(|peer| &mut peer.chaincodes);
        names.chain([&mut plan.channel]).for_each(|name| *name = name.trim().into());
        plan.check().map(|()| plan)
    }

    fn check(&self) -> Result<(), (String, String)> {
        let refused = |cause: String, hint: &str| Err((cause, hint.into()));
        if let Err(error) = self.owners() {
            return Err((error.to_string(), error.hint().unwrap_or_default()));
        }
        if self.feeder_key.is_some() && self.feeder().is_none() {
            return refused("feeder_key is not 64 hexadecimal digits".into(), "make a new plan");
        }
        for (rank, Member { address, .. }) in self.peers.iter().enumerate() {
            if let Some(first) = self.peers[..rank].iter().position(|p| p.address == *address) {
                let cause = format!("peer {first} and peer {rank} have one address, {address}");
                return refused(cause, "give each peer its own");
            }
            if !self.tls && !address.is_loopback() {
                let cause = format!("peer {rank} is off loopback, at {address}, and tls is not on");
                return refused(cause, TURN_TLS_ON);
            }
        }
        Ok(())
    }

    pub fn allow_listening_on(&self, ip: IpAddr) -> Result<(), Failure> {
        let cause = format!("{ip} is off loopback, and the plan's tls is not on");
        match self.tls || ip.is_loopback() {
            true => Ok(()),
            false => Err(Failure::new(cause, Some(TURN_TLS_ON.into()))),
        }
    }

    /// Puts the peers where a scheduler has placed them. Their ports stay.
    pub fn move_to(&mut self, hosts: &[String]) -> Result<(), Failure> {
        if hosts.len() != self.peers.len() {
            let cause = format!("{} hosts are given for {} peers", hosts.len(), self.peers.len());
            return Err(Failure::new(cause, Some("give one for each peer, by rank".into())));
        }
        self.peers
            .iter_mut()
            .zip(hosts)
            .for_each(|(peer, host)| peer.address.host.clone_from(host));
        self.check().map_err(|(cause, hint)| Failure::new(cause, Some(hint)))
    }

    fn owners(&self) -> Result<Division, fabreplay_core::Error> {
        let lists: Vec<_> = self.peers.iter().map(|peer| peer.chaincodes.clone()).collect();
        let standby: Vec<_> = (0..lists.len()).filter(|&rank| self.peers[rank].standby).collect();
        Division::new(&self.channel, &lists, self.others)?.after_moves(self.moves, &standby)
    }

    fn feeder(&self) -> Option<[u8; 32]> {
        hex::FromHex::from_hex(self.feeder_key.as_ref()?.trim()).ok()
    }

    pub fn division(&self) -> Result<Division, Failure> {
        let division = self.owners()?;
        Ok(match self.feeder() {
            Some(key) => division.fed_by(key),
            None => division,
        })
    }

    /// The file, with `remarks` on each peer.
    pub fn to_toml(&self, remarks: &[String]) -> String {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let mut text = format!(
            "# A cluster of fabreplay's sparse peers. Every member needs the same plan.\n\
             format = {FORMAT}\nchannel = {}\n\n\
             # The peer that owns every chaincode that is not listed.\nothers = {}\n\n\
             # Mutual TLS, which any address off loopback needs.\ntls = {}\n",
            quoted(&self.channel),
            self.others,
            self.tls
        );
        if let Some(keys) = &self.keys {
            _ = writeln!(text, "keys = {}", quoted(&keys.to_string_lossy()));
        }
        if let Some(key) = &self.feeder_key {
            _ = writeln!(text, "\n# The peers accept sparse blocks that this key signed.");
            _ = writeln!(text, "feeder_key = {}", quoted(key));
        }
        if self.moves > 0 {
            _ = writeln!(text, "\n# It replaces every plan with fewer.\nmoves = {}", self.moves);
        }
        for (rank, Member { address, chaincodes, standby }) in self.peers.iter().enumerate() {
            let remark = remarks.get(rank).map(|remark| format!(": {remark}")).unwrap_or_default();
            let names = chaincodes.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
            _ = writeln!(text, "\n# Peer {rank}{remark}\n[[peer]]");
            _ = writeln!(text, "address = \"{address}\"\nchaincodes = [{names}]");
            if *standby {
                text.push_str("standby = true\n");
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAN: &str = "format = 1\nchannel = \"trade\"\n\
        [[peer]]\naddress = \"127.0.0.1:7061\"\nchaincodes = [\"a\", \"b\"]\n\
        [[peer]]\naddress = \"[::1]:7062\"\nchaincodes = [\"c\"]\n";

    #[test]
    fn a_plan_is_read_as_people_save_it() {
        let plan = Plan::parse(PLAN).unwrap();
        assert_eq!(plan.peers[1].address, Address { host: "::1".into(), port: 7062 });
        assert_eq!(plan.peers[0].chaincodes, ["a", "b"]);
        let saved = format!("\u{feff}{}", PLAN.replace('\n', " \r\n").replace("\"b\"", "' b ',"));
        assert_eq!(Plan::parse(&saved).unwrap(), plan);
    }

    #[test]
    fn any_name_from_a_ledger_is_read_back_as_it_was_written() {
        let mut plan = Plan::parse(PLAN).unwrap();
        plan.peers[0].chaincodes = vec!["a\"]\n[[peer]]\n#".into(), "\u{1b}[2J'''\\".into()];
        assert_eq!(Plan::parse(&plan.to_toml(&[])).unwrap(), plan);
    }

    #[test]
    fn a_mistake_is_named() {
        for (old, new, cause) in [
            ("\"c\"", "\"b\"", "chaincode \"b\" has two owners, peer 0 and peer 1"),
            ("chaincodes = [\"c", "chaincode = [\"c", "line 8"),
            ("[::1]:7062", "127.0.0.1:7061", "peer 0 and peer 1 have one address"),
            ("[::1]:7062", "node2:7062", "peer 1 is off loopback"),
            ("[::1]:7062", "0.0.0.0:7062", "peer 1 is off loopback"),
            (":7061", "", "HOST:PORT"),
            ("127.0.0.1", "http://127.0.0.1", "neither a host's name nor"),
            ("format = 1", "format = 2\nnew = 1", "it has format 2"),
            ("format = 1", "format = 1\nothers = 2", "no peer 2"),
            ("format = 1", "format = 1\nfeeder_key = \"ab\"", "64 hexadecimal digits"),
        ] {
            let (found, _) = Plan::parse(&PLAN.replace(old, new)).unwrap_err();
            assert!(found.contains(cause), "{found}");
        }
    }
}
