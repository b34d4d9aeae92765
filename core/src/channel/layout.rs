//! Which groups and values a configuration may hold, and what a committer needs from them.
//!
//! Follows Fabric v3.1.5, `common/channelconfig`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::ConfigError;
use super::capabilities::{self, ApplicationCapabilities, ChannelLevel};
use super::error::MspFault;
use super::msp::MspDefinition;
use super::tree::ROOT;
use crate::ledger::proto::{
    Acls, AnchorPeers, BatchSize, BftOptions, Capabilities, ChannelRestrictions, ConfigGroup,
    ConsensusType, Consenters, HashingStructure, Message, MspConfig, PolicyMessage,
    SerializedIdentity, TextList, TextValue,
};

const APPLICATION: &str = "Application";
const ORDERER: &str = "Orderer";
const CONSORTIUMS: &str = "Consortiums";

/// The facts of a tree that is well formed.
#[derive(Debug)]
pub(super) struct Layout {
    pub level: ChannelLevel,
    /// Present if the Application group is.
    pub application: Option<ApplicationCapabilities>,
    /// Present if the Orderer group is.
    pub consensus_type: Option<String>,
    /// Likewise.
    pub batching: Option<Batching>,
    pub has_consortiums: bool,
    /// Each BFT consenter's id and serialised identity.
    pub consenters: Vec<(u32, Vec<u8>)>,
    /// The MSP id of every organisation, by the path of its group.
    organisations: BTreeMap<String, String>,
}

/// The limits at which the orderers end a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batching {
    /// `MaxMessageCount`.
    pub transactions: u32,
    /// `PreferredMaxBytes`, or under BFT `AbsoluteMaxBytes`.
    pub bytes: u32,
    /// `BatchTimeout`, or under BFT `RequestBatchMaxInterval`.
    pub timeout: Duration,
    pub is_bft: bool,
}

pub(super) type MspDefinitions<'a> = BTreeMap<&'a str, MspDefinition<'a>>;

impl Layout {
    /// The names in `root` must already be known to be legal.
    pub fn read<'a>(root: &ConfigGroup<'a>) -> Result<(Self, MspDefinitions<'a>), ConfigError> {
        // Capabilities come first: an unknown one may be what allows the rest.
        let layout = Self {
            level: ChannelLevel::of(root)?,
            application: root
                .groups
                .get(APPLICATION)
                .map(ApplicationCapabilities::of)
                .transpose()?,
            consensus_type: None,
            batching: None,
            has_consortiums: root.groups.contains_key(CONSORTIUMS),
            consenters: Vec::new(),
            organisations: BTreeMap::new(),
        };
        let mut reader = Reader { layout, msps: MspDefinitions::new() };
        reader.channel(&Group { path: ROOT.into(), content: root })?;
        Ok((reader.layout, reader.msps))
    }

    /// The path and the MSP id of each application organisation.
    pub fn application_organisations(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.organisations.iter().map(|(path, id)| (path.as_str(), id.as_str()));
        all.filter(|(path, _)| path.starts_with("/Channel/Application/"))
    }

    /// What no update may do, whoever signed it.
    pub fn check_successor(&self, new: &Self) -> Result<(), ConfigError> {
        let forbidden = |path: String, change| Err(ConfigError::Forbidden { path, change });
        for (name, was_there, is_there) in [
            (ORDERER, self.consensus_type.is_some(), new.consensus_type.is_some()),
            (APPLICATION, self.application.is_some(), new.application.is_some()),
            (CONSORTIUMS, self.has_consortiums, new.has_consortiums),
        ] {
            if was_there && !is_there {
                return forbidden(format!("{ROOT}/{name}"), "is removed");
            }
        }
        if new.has_consortiums && !self.has_consortiums {
            return forbidden(format!("{ROOT}/{CONSORTIUMS}"), "is added");
        }
        if self.level < ChannelLevel::V1_4_2
            && self.consensus_type.is_some()
            && self.consensus_type != new.consensus_type
        {
            let change = "changes its consensus type without the channel capability V1_4_2";
            return forbidden(format!("{ROOT}/{ORDERER}"), change);
        }
        for (path, old_id) in &self.organisations {
            if new.organisations.get(path).is_some_and(|new_id| new_id != old_id) {
                return forbidden(path.clone(), "changes its MSP id");
            }
        }
        Ok(())
    }
}

struct Group<'t, 'a> {
    path: String,
    content: &'t ConfigGroup<'a>,
}

impl<'t, 'a> Group<'t, 'a> {
    fn subgroups(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let groups = self.content.groups.iter();
        groups
            .map(|(&name, content)| (name, Self { path: format!("{}/{name}", self.path), content }))
    }

    fn has(&self, name: &str) -> bool {
        self.content.values.contains_key(name)
    }

    /// A value that is absent reads as empty.
    fn value<M: Message<'a>>(&self, name: &str) -> Result<M, ConfigError> {
        M::decode(self.content.values.get(name).map(|value| value.value).unwrap_or_default())
            .map_err(ConfigError::decoding(&format!("{}/{name}", self.path)))
    }

    fn require(&self, name: &str, holds: bool, fault: &'static str) -> Result<(), ConfigError> {
        if holds {
            return Ok(());
        }
        Err(ConfigError::Malformed { path: format!("{}/{name}", self.path), fault })
    }

    fn allow_values(&self, allowed: &[&str]) -> Result<(), ConfigError> {
        self.content.values.keys().try_for_each(|name| {
            self.require(name, allowed.contains(name), "is not a value that its group may hold")
        })
    }

    fn allow_groups(&self, allowed: &[&str]) -> Result<(), ConfigError> {
        self.content.groups.keys().try_for_each(|name| {
            self.require(name, allowed.contains(name), "is not a group that its parent may hold")
        })
    }
}

struct Reader<'a> {
    layout: Layout,
    msps: MspDefinitions<'a>,
}

impl<'a> Reader<'a> {
    fn channel(&mut self, channel: &Group<'_, 'a>) -> Result<(), ConfigError> {
        channel.allow_groups(&[APPLICATION, ORDERER, CONSORTIUMS])?;
        channel.allow_values(&[
            "HashingAlgorithm",
            "BlockDataHashingStructure",
            "OrdererAddresses",
            "Consortium",
            "Orderers",
            capabilities::VALUE_NAME,
        ])?;
        channel.value::<TextValue>("Consortium")?;
        channel.value::<Consenters>("Orderers")?;
        let hash = channel.value::<TextValue>("HashingAlgorithm")?.text;
        let known = matches!(hash, "SHA256" | "SHA3_256");
        channel.require("HashingAlgorithm", known, "is neither SHA256 nor SHA3_256")?;
        let width = channel.value::<HashingStructure>("BlockDataHashingStructure")?.width;
        channel.require("BlockDataHashingStructure", width == u32::MAX, "is not flat")?;
        self.orderer_addresses(channel)?;
        orderer_has_capabilities_first(channel)?;
        if self.layout.application.is_none() && !self.layout.has_consortiums {
            return Err(ConfigError::Missing(format!("{ROOT}/{APPLICATION}")));
        }
        channel.subgroups().try_for_each(|(name, group)| match name {
            APPLICATION => self.application(&group),
            ORDERER => self.orderer(&group),
            _ => group.subgroups().try_for_each(|(_, consortium)| self.consortium(&consortium)),
        })
    }

    fn orderer_addresses(&self, channel: &Group<'_, 'a>) -> Result<(), ConfigError> {
        const NAME: &str = "OrdererAddresses";
        let is_empty = channel.value::<TextList>(NAME)?.items.is_empty();
        let level = self.layout.level;
        channel.require(NAME, !is_empty || level >= ChannelLevel::V1_4_2, "is empty")?;
        channel.require(NAME, is_empty || level < ChannelLevel::V3_0, "must be empty under V3_0")
    }

    fn application(&mut self, application: &Group<'_, 'a>) -> Result<(), ConfigError> {
        application.allow_values(&["ACLs", capabilities::VALUE_NAME])?;
        application.value::<Acls>("ACLs")?;
        let allowed = self.layout.application.is_some_and(|on| on.v1_2) || !application.has("ACLs");
        application.require("ACLs", allowed, "needs the application capability V1_2")?;
        application.subgroups().try_for_each(|(_, organisation)| {
            organisation.allow_values(&["MSP", "AnchorPeers"])?;
            organisation.value::<AnchorPeers>("AnchorPeers")?;
            self.organisation(&organisation)
        })
    }

    fn orderer(&mut self, orderer: &Group<'_, 'a>) -> Result<(), ConfigError> {
        orderer.allow_values(&[
            "ConsensusType",
            "BatchSize",
            "BatchTimeout",
            "KafkaBrokers",
            "ChannelRestrictions",
            "Orderers",
            capabilities::VALUE_NAME,
        ])?;
        orderer.value::<TextList>("KafkaBrokers")?;
        orderer.value::<ChannelRestrictions>("ChannelRestrictions")?;
        orderer.value::<Capabilities>(capabilities::VALUE_NAME)?;
        let size = orderer.value::<BatchSize>("BatchSize")?;
        let is_usable = size.max_message_count > 0
            && (1..=size.absolute_max_bytes).contains(&size.preferred_max_bytes);
        orderer.require("BatchSize", is_usable, "has a zero, or prefers more than it allows")?;
        let timeout = orderer.value::<TextValue>("BatchTimeout")?.text;
        let is_positive = duration_nanos(timeout).is_some_and(|nanos| nanos > 0);
        orderer.require("BatchTimeout", is_positive, "is not a positive duration")?;

        let consensus = orderer.value::<ConsensusType>("ConsensusType")?;
        self.layout.consensus_type = Some(consensus.kind.into());
        self.layout.batching = batching(&size, timeout, &consensus);
        for consenter in orderer.value::<Consenters>("Orderers")?.consenters {
            let identity =
                SerializedIdentity { msp_id: consenter.msp_id, id_bytes: consenter.identity };
            self.layout.consenters.push((consenter.id, identity.encode()));
        }
        orderer.subgroups().try_for_each(|(_, group)| self.orderer_organisation(&group))
    }

    fn orderer_organisation(&mut self, group: &Group<'_, 'a>) -> Result<(), ConfigError> {
        const NAME: &str = "Endpoints";
        group.allow_values(&["MSP", NAME])?;
        let level = self.layout.level;
        let allowed = level >= ChannelLevel::V1_4_2 || !group.has(NAME);
        group.require(NAME, allowed, "needs the channel capability V1_4_2")?;
        let is_empty = group.value::<TextList>(NAME)?.items.is_empty();
        group.require(NAME, !is_empty || level < ChannelLevel::V3_0, "must be set under V3_0")?;
        self.organisation(group)
    }

    fn consortium(&mut self, consortium: &Group<'_, 'a>) -> Result<(), ConfigError> {
        consortium.allow_values(&["ChannelCreationPolicy"])?;
        consortium.value::<PolicyMessage>("ChannelCreationPolicy")?;
        consortium.subgroups().try_for_each(|(_, organisation)| {
            organisation.allow_values(&["MSP"])?;
            self.organisation(&organisation)
        })
    }

    fn organisation(&mut self, group: &Group<'_, 'a>) -> Result<(), ConfigError> {
        group.allow_groups(&[])?;
        let path = format!("{}/MSP", group.path);
        let definition = MspDefinition::decode(&group.value::<MspConfig>("MSP")?, &path)?;
        let id = definition.id();
        group.require("MSP", !id.is_empty(), "has no MSP id")?;
        if self.msps.get(id).is_some_and(|earlier| *earlier != definition) {
            return Err(ConfigError::Msp { id: id.into(), fault: MspFault::DefinedTwice });
        }
        self.msps.insert(id, definition);
        self.layout.organisations.insert(group.path.clone(), id.into());
        Ok(())
    }
}

/// `createSmartBftConfig` gives BFT limits of its own. A peer never looks at its options, so ones
/// that cannot be read are no fault.
fn batching(size: &BatchSize, timeout: &str, consensus: &ConsensusType) -> Option<Batching> {
    let is_bft = consensus.kind == "BFT";
    let (bytes, timeout) = match is_bft {
        true => {
            let options = BftOptions::decode(consensus.metadata).ok()?;
            (size.absolute_max_bytes, options.request_batch_max_interval)
        }
        false => (size.preferred_max_bytes, timeout),
    };
    let timeout = Duration::from_nanos(duration_nanos(timeout)?.try_into().ok()?);
    Some(Batching { transactions: size.max_message_count, bytes, timeout, is_bft })
}

fn orderer_has_capabilities_first(channel: &Group) -> Result<(), ConfigError> {
    let has_any = |group: &ConfigGroup| group.values.contains_key(capabilities::VALUE_NAME);
    let groups = &channel.content.groups;
    let others_have = has_any(channel.content) || groups.get(APPLICATION).is_some_and(has_any);
    let holds = !others_have || groups.get(ORDERER).is_none_or(has_any);
    channel.require(ORDERER, holds, "must have capabilities before any other group does")
}

/// Reads Go's notation for a duration, such as `1m30.5s`. A negative one is `None`.
fn duration_nanos(text: &str) -> Option<i64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    let mut total = 0_i64;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit_nanos = match unit {
            "ns" => 1.0,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        let nanos = number.parse::<f64>().ok()? * unit_nanos;
        total = total.checked_add(i64::try_from(nanos as i128).ok()?)?;
        rest = after;
    }
    Some(total)
}
