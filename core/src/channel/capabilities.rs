//! The switches by which a channel opts in to newer rules.

use super::ConfigError;
use crate::ledger::proto::{Capabilities, ConfigGroup, Message};

pub(super) const VALUE_NAME: &str = "Capabilities";

/// The highest channel capability, which implies the lower ones and sets the MSP version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ChannelLevel {
    V1_0,
    /// Client and peer node OUs.
    V1_1,
    /// Combined and anonymity principals.
    V1_3,
    /// Endpoints per orderer organisation, and changes of consensus type.
    V1_4_2,
    /// Admin and orderer node OUs. `V2_0` adds nothing that a committer sees.
    V1_4_3,
    /// BFT, and Ed25519 identities.
    V3_0,
}

impl ChannelLevel {
    pub fn of(channel: &ConfigGroup) -> Result<Self, ConfigError> {
        const PATH: &str = "/Channel";
        listed(channel, PATH)?.try_fold(Self::V1_0, |highest, name| {
            Ok(highest.max(match name {
                "V1_1" => Self::V1_1,
                "V1_3" => Self::V1_3,
                "V1_4_2" => Self::V1_4_2,
                "V1_4_3" | "V2_0" => Self::V1_4_3,
                "V3_0" => Self::V3_0,
                _ => return Err(ConfigError::UnknownCapability { group: PATH, name: name.into() }),
            }))
        })
    }
}

/// The application capabilities that change verdicts. Each is true when a higher one implies it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ApplicationCapabilities {
    pub v1_1: bool,
    pub private_data: bool,
    pub v1_2: bool,
    pub v1_3: bool,
    pub v2_0: bool,
}

impl ApplicationCapabilities {
    pub(super) fn of(application: &ConfigGroup) -> Result<Self, ConfigError> {
        const PATH: &str = "/Channel/Application";
        let mut on = Self::default();
        for name in listed(application, PATH)? {
            match name {
                "V1_1" => on.v1_1 = true,
                "V1_1_PVTDATA_EXPERIMENTAL" => on.private_data = true,
                "V1_1_RESOURCETREE_EXPERIMENTAL" => {}
                "V1_2" => on.v1_2 = true,
                "V1_3" | "V1_4_2" => on.v1_3 = true,
                "V2_0" | "V2_5" => on.v2_0 = true,
                _ => return Err(ConfigError::UnknownCapability { group: PATH, name: name.into() }),
            }
        }
        on.v1_3 |= on.v2_0;
        on.v1_2 |= on.v1_3;
        on.private_data |= on.v1_2;
        on.v1_1 |= on.v1_2;
        Ok(on)
    }
}

fn listed<'a>(
    group: &ConfigGroup<'a>,
    path: &str,
) -> Result<impl Iterator<Item = &'a str> + use<'a>, ConfigError> {
    let bytes = group.values.get(VALUE_NAME).map(|value| value.value).unwrap_or_default();
    let capabilities = Capabilities::decode(bytes)
        .map_err(ConfigError::decoding(&format!("{path}/{VALUE_NAME}")))?;
    Ok(capabilities.names.into_keys())
}
