//! Alternative names, and the constraints that a CA may put on them.

use std::net::IpAddr;

use x509_parser::extensions::{self, GeneralName, GeneralSubtree};

/// The kinds of name that Go knows. As a constraint, an address is followed by its mask.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Name {
    Dns(String),
    Email(String),
    Uri(String),
    Address(Vec<u8>),
}

impl Name {
    /// The outer `None` is a malformed name; the inner one, a kind that Go does not know.
    fn read(name: &GeneralName) -> Option<Option<Self>> {
        const TEXT_TAGS: [u32; 3] = [1, 2, 6];
        let ascii = |text: &str| text.is_ascii().then(|| text.to_owned());
        Some(Some(match name {
            GeneralName::DNSName(text) => Self::Dns(ascii(text)?),
            GeneralName::RFC822Name(text) => Self::Email(ascii(text)?),
            GeneralName::URI(text) => Self::Uri(ascii(text)?),
            GeneralName::IPAddress(bytes) => Self::Address(bytes.to_vec()),
            GeneralName::Invalid(tag, _) if TEXT_TAGS.contains(&tag.0) => return None,
            _ => return Some(None),
        }))
    }

    fn is_well_formed(&self) -> bool {
        match self {
            Self::Address(bytes) => matches!(bytes.len(), 4 | 16),
            Self::Uri(uri) => is_uri(uri),
            Self::Dns(_) | Self::Email(_) => true,
        }
    }

    fn is_well_formed_constraint(&self) -> bool {
        let is_suffix =
            |text: &str| text != "." && is_domain(text.strip_prefix('.').unwrap_or(text));
        match self {
            Self::Dns(domain) => is_suffix(domain),
            Self::Email(text) if text.contains('@') => mailbox(text).is_some(),
            Self::Email(domain) => is_suffix(domain),
            Self::Uri(domain) => domain.parse::<IpAddr>().is_err() && is_suffix(domain),
            Self::Address(bytes) => {
                matches!(bytes.len(), 8 | 32) && is_mask(&bytes[bytes.len() / 2..])
            }
        }
    }

    /// Under any constraint at all, a name that cannot be compared is refused.
    fn is_comparable(&self) -> bool {
        match self {
            Self::Dns(domain) => is_domain(domain),
            Self::Email(text) => mailbox(text).is_some(),
            Self::Uri(uri) => uri_domain(uri).is_some(),
            Self::Address(_) => true,
        }
    }

    /// Whether the name lies within a constraint, or `None` if that is of another kind.
    /// With `wildcards`, `*.example.com` lies within `a.example.com`, since it could stand for it.
    fn is_within(&self, constraint: &Self, wildcards: bool) -> Option<bool> {
        let under = |domain: &str, suffix: &str| {
            is_under(domain, suffix) || (wildcards && could_stand_for(domain, suffix))
        };
        Some(match (self, constraint) {
            (Self::Dns(domain), Self::Dns(suffix)) => under(domain, suffix),
            (Self::Uri(uri), Self::Uri(suffix)) => under(uri_domain(uri)?, suffix),
            (Self::Email(text), Self::Email(exact)) if exact.contains('@') => {
                mailbox(text) == mailbox(exact)
            }
            (Self::Email(text), Self::Email(suffix)) => under(&mailbox(text)?.1, suffix),
            (Self::Address(address), Self::Address(range)) => {
                let (network, mask) = range.split_at(range.len() / 2);
                address.len() == network.len()
                    && address.iter().zip(network).zip(mask).all(|((a, n), m)| (a ^ n) & m == 0)
            }
            _ => return None,
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct AlternativeNames {
    /// The whole extension, by which Go tells two CAs of one subject and key apart.
    pub der: Vec<u8>,
    names: Vec<Name>,
}

impl AlternativeNames {
    pub fn read(listed: &[GeneralName], der: &[u8]) -> Option<Self> {
        let names: Option<Vec<_>> = listed.iter().map(Name::read).collect();
        let names: Vec<_> = names?.into_iter().flatten().collect();
        names.iter().all(Name::is_well_formed).then(|| Self { der: der.to_vec(), names })
    }

    pub fn has_known_kinds(&self) -> bool {
        !self.names.is_empty()
    }
}

/// `None` stands for a constraint of a kind that Go does not know, and does not enforce.
#[derive(Clone, Debug)]
pub(super) struct NameConstraints {
    permitted: Vec<Option<Name>>,
    excluded: Vec<Option<Name>>,
}

impl NameConstraints {
    pub fn read(extension: &extensions::NameConstraints) -> Option<Self> {
        let read = |subtrees: &Option<Vec<GeneralSubtree>>| -> Option<Vec<_>> {
            subtrees.iter().flatten().map(|subtree| Name::read(&subtree.base)).collect()
        };
        let constraints = Self {
            permitted: read(&extension.permitted_subtrees)?,
            excluded: read(&extension.excluded_subtrees)?,
        };
        let is_well_formed = constraints.all().next().is_some()
            && constraints.all().flatten().all(Name::is_well_formed_constraint);
        is_well_formed.then_some(constraints)
    }

    fn all(&self) -> impl Iterator<Item = &Option<Name>> {
        self.permitted.iter().chain(&self.excluded)
    }

    pub fn is_fully_understood(&self) -> bool {
        self.all().all(Option::is_some)
    }

    /// A kind of name with no permitted constraint is permitted.
    pub fn allow(&self, names: &AlternativeNames) -> bool {
        names.names.iter().all(|name| {
            let permits =
                self.permitted.iter().flatten().filter_map(|it| name.is_within(it, false));
            let mut bans = self.excluded.iter().flatten().filter_map(|it| name.is_within(it, true));
            name.is_comparable() && permits.max().unwrap_or(true) && !bans.any(|banned| banned)
        })
    }
}

/// Fabric v3.1.5, `validHostname`: whether a common name could be taken for a host's.
pub(super) fn looks_like_host_name(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && !label.starts_with('-')
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte))
    };
    let labels = name.strip_suffix('.').unwrap_or(name).split('.');
    labels.enumerate().all(|(index, label)| is_label(label) || (index == 0 && label == "*"))
}

/// Go counts the empty string as a domain.
fn is_domain(text: &str) -> bool {
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_graphic());
    text.is_empty() || text.split('.').all(is_label)
}

fn is_mask(bytes: &[u8]) -> bool {
    let bits = bytes.iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
    bits == 0 || (bits.count_ones() + bits.trailing_zeros()) as usize == 8 * bytes.len()
}

fn is_under(domain: &str, suffix: &str) -> bool {
    let domain = domain.to_ascii_lowercase();
    let Some(front) = domain.strip_suffix(&suffix.to_ascii_lowercase()) else { return false };
    suffix.is_empty() || suffix.starts_with('.') || front.is_empty() || front.ends_with('.')
}

fn could_stand_for(pattern: &str, domain: &str) -> bool {
    let parents = pattern.split_once('.').zip(domain.split_once('.'));
    pattern.starts_with('*') && parents.is_some_and(|((_, a), (_, b))| a.eq_ignore_ascii_case(b))
}

/// Go's checks on a URI's scheme and host. It also checks escapes and ports, which this does not.
fn is_uri(text: &str) -> bool {
    let has_only = |text: &str, marks: &str| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    let scheme = text.split(['/', '?', '#']).next().and_then(|front| front.split_once(':'));
    let is_scheme =
        |(scheme, _): (&str, _)| scheme.starts_with(char::is_alphabetic) && has_only(scheme, "+-.");
    let authority = uri_authority(text);
    !text.contains(char::is_control)
        && scheme.is_none_or(is_scheme)
        && is_domain(authority)
        && has_only(authority, "!\"$%&'()*+,-.:;<=>[]_~")
}

/// A URI's host and port, or nothing.
fn uri_authority(uri: &str) -> &str {
    let front = uri.split(['?', '#']).next().unwrap_or_default();
    let after_scheme = front.split_once(':').filter(|(scheme, _)| !scheme.contains('/'));
    let path = after_scheme.map_or(front, |(_, rest)| rest).strip_prefix("//").unwrap_or_default();
    path.split('/').next().and_then(|authority| authority.rsplit('@').next()).unwrap_or_default()
}

/// A URI's host, if it has one that is not an address.
fn uri_domain(uri: &str) -> Option<&str> {
    let authority = uri_authority(uri);
    let host = authority.split_once(':').map_or(authority, |(host, _)| host);
    let is_address = host.starts_with('[') || host.parse::<IpAddr>().is_ok();
    (!authority.is_empty() && !is_address && is_domain(host)).then_some(host)
}

/// The local part of an RFC 2821 mailbox without its quoting, and the domain in lower case.
fn mailbox(text: &str) -> Option<(String, String)> {
    let is_quoted = text.starts_with('"');
    let mut rest = text.chars().skip(is_quoted.into());
    let mut local = String::new();
    loop {
        match rest.next()? {
            '"' if is_quoted => break rest.next().filter(|&next| next == '@').map(|_| ())?,
            '@' if !is_quoted => break,
            '\\' => local.push(rest.next()?),
            c if is_quoted && !"\0\t\n\r".contains(c) => local.push(c),
            c if c.is_ascii_alphanumeric() || "!#$%&'*+-./=?^_`{|}~".contains(c) => local.push(c),
            _ => return None,
        }
    }
    let domain = rest.collect::<String>().to_ascii_lowercase();
    let has_clean_dots = is_quoted || local.split('.').all(|atom| !atom.is_empty());
    (has_clean_dots && is_domain(&domain)).then_some((local, domain))
}
