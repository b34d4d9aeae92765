//! Finds the one chain from a certificate to a root.
//!
//! Follows Go 1.26's `Certificate.Verify`, and Fabric v3.1.5's `getUniqueValidationChain`.

use std::collections::BTreeSet;

use fabreplay_crypto::Crypto;

use super::names::looks_like_host_name;
use super::{Certificate, policies};
use crate::channel::IdentityProblem;

/// Go gives up after this many candidate parents. It also bounds the depth of the search.
const MAX_CANDIDATES: usize = 100;

/// The CAs above a certificate, from its issuer to the root. A root has none.
pub(in crate::channel) type Ancestors<'a> = Result<Vec<&'a Certificate>, IdentityProblem>;

#[derive(Debug)]
pub(in crate::channel) struct Authorities {
    roots: Vec<Certificate>,
    intermediates: Vec<Certificate>,
}

impl Authorities {
    /// A certificate that is listed twice counts once.
    pub fn new(mut roots: Vec<Certificate>, mut intermediates: Vec<Certificate>) -> Self {
        for list in [&mut roots, &mut intermediates] {
            let mut seen = BTreeSet::new();
            list.retain(|ca| seen.insert(ca.der.clone()));
        }
        Self { roots, intermediates }
    }

    pub fn all(&self) -> impl Iterator<Item = &Certificate> {
        self.roots.iter().chain(&self.intermediates)
    }

    /// The same CAs, each one sanitised.
    pub fn sanitised(&self) -> Result<Self, IdentityProblem> {
        let sanitise_all = |list: &[Certificate]| {
            let mut list = list.to_vec();
            list.iter_mut().try_for_each(|ca| self.sanitise(ca).map(drop)).map(|()| list)
        };
        Ok(Self::new(sanitise_all(&self.roots)?, sanitise_all(&self.intermediates)?))
    }

    /// Gives an ECDSA signature its low s, and hands back the chain that was looked for on the way.
    ///
    /// That needs the issuer's curve, so such a certificate is unusable without an issuer. A CA
    /// that signed itself has one, known or not. Other signatures need no chain at this point.
    pub fn sanitise(
        &self,
        certificate: &mut Certificate,
    ) -> Result<Ancestors<'_>, IdentityProblem> {
        if !certificate.signed.algorithm.is_ecdsa() {
            return Ok(self.ancestors(certificate));
        }
        if certificate.extensions.is_ca && certificate.is_signed_by(certificate) {
            check_link(certificate, &[], instant(certificate))?;
            check_whole(&[certificate])?;
            certificate.lower_s(&certificate.key.clone());
            return Ok(self.ancestors(certificate));
        }
        let ancestors = self.ancestors(certificate)?;
        certificate.lower_s(&ancestors.first().ok_or(IdentityProblem::UnknownCa)?.key);
        Ok(Ok(ancestors))
    }

    /// Checks, in one batch, each certificate's signature against the first of its authorities
    /// that bears its issuer's name. That only spares the search for its chain the same check.
    pub fn check_ahead<'a>(
        leaves: impl Iterator<Item = (&'a Self, &'a mut Certificate)>,
        crypto: &Crypto,
    ) {
        let pairs: Vec<_> = leaves
            .filter_map(|(authorities, leaf)| {
                let key = &authorities.all().find(|ca| ca.subject == leaf.issuer)?.key;
                leaf.signed.claim(key).is_some().then_some((key, leaf))
            })
            .collect();
        let claims: Vec<_> =
            pairs.iter().filter_map(|(key, leaf)| leaf.signed.claim(key)).collect();
        let verdicts = crypto.verify_certificate_batch(&claims);
        for ((key, leaf), holds) in pairs.into_iter().zip(verdicts) {
            leaf.signed.known_signer = holds.then(|| key.clone());
        }
    }

    pub fn ancestors(&self, leaf: &Certificate) -> Ancestors<'_> {
        check_link(leaf, &[], instant(leaf))?;
        let mut search = Search {
            authorities: self,
            leaf,
            path: Vec::new(),
            found: Vec::new(),
            candidates: 0,
            obstacle: IdentityProblem::UnknownCa,
        };
        if self.roots.iter().any(|root| root.der == leaf.der) {
            search.reach_root();
        } else {
            search.climb();
        }
        let ancestors = search.found.pop().ok_or(search.obstacle)?;
        if !search.found.is_empty() {
            return Err(IdentityProblem::SeveralChains);
        }
        // Such a name would once have been held to the constraints, and Go no longer looks at it.
        if leaf.extensions.alternative_names.is_none()
            && looks_like_host_name(&leaf.common_name)
            && ancestors.iter().any(|ca| ca.extensions.name_constraints.is_some())
        {
            return Err(IdentityProblem::ChainConstraint);
        }
        Ok(ancestors)
    }
}

/// The moment at which a whole chain is judged. No clock is read, so nothing ever expires.
fn instant(leaf: &Certificate) -> i64 {
    leaf.not_before + 1
}

struct Search<'a, 'leaf> {
    authorities: &'a Authorities,
    leaf: &'leaf Certificate,
    /// The CAs above the leaf so far.
    path: Vec<&'a Certificate>,
    found: Vec<Vec<&'a Certificate>>,
    candidates: usize,
    /// The last reason for which a true issuer was passed over.
    obstacle: IdentityProblem,
}

impl<'a: 'leaf, 'leaf> Search<'a, 'leaf> {
    fn chain(&self) -> Vec<&'leaf Certificate> {
        [self.leaf].into_iter().chain(self.path.iter().copied()).collect()
    }

    fn climb(&mut self) {
        let chain = self.chain();
        let child = self.path.last().copied().unwrap_or(self.leaf);
        let Authorities { roots, intermediates } = self.authorities;
        for (list, are_roots) in [(roots, true), (intermediates, false)] {
            for parent in list.iter().filter(|parent| parent.subject == child.issuer) {
                self.candidates += 1;
                if self.candidates > MAX_CANDIDATES {
                    return;
                }
                if chain.iter().any(|earlier| is_same_entity(earlier, parent))
                    || !(are_roots || parent.extensions.is_ca)
                    || !child.is_signed_by(parent)
                {
                    continue;
                }
                if let Err(obstacle) = check_link(parent, &chain, instant(self.leaf)) {
                    self.obstacle = obstacle;
                    continue;
                }
                self.path.push(parent);
                if are_roots {
                    self.reach_root()
                } else {
                    self.climb()
                }
                self.path.pop();
            }
        }
    }

    fn reach_root(&mut self) {
        match check_whole(&self.chain()) {
            Ok(()) => self.found.push(self.path.clone()),
            Err(obstacle) => self.obstacle = obstacle,
        }
    }
}

/// What keeps a chain from running in a circle.
fn is_same_entity(a: &Certificate, b: &Certificate) -> bool {
    let [a_names, b_names] =
        [a, b].map(|it| it.extensions.alternative_names.as_ref().map(|n| &n.der));
    a.subject == b.subject && a.key == b.key && a_names == b_names
}

/// Whether a certificate may stand above the chain `below`.
fn check_link(
    certificate: &Certificate,
    below: &[&Certificate],
    at: i64,
) -> Result<(), IdentityProblem> {
    let extensions = &certificate.extensions;
    if extensions.has_unknown_critical {
        return Err(IdentityProblem::UnknownCriticalExtension);
    }
    if !(certificate.not_before..=certificate.not_after).contains(&at) {
        return Err(IdentityProblem::OutsideValidity);
    }
    let intermediates = below.len().saturating_sub(1);
    if extensions.max_intermediates_below.is_some_and(|most| intermediates > most as usize) {
        return Err(IdentityProblem::ChainConstraint);
    }
    Ok(())
}

/// The rules that need the whole chain, leaf first.
fn check_whole(chain: &[&Certificate]) -> Result<(), IdentityProblem> {
    if chain.iter().any(|certificate| certificate.extensions.forbids_server_use) {
        return Err(IdentityProblem::ExtendedKeyUsage);
    }
    let names_are_allowed = chain.iter().enumerate().all(|(height, ca)| {
        let mut names =
            chain[..height].iter().flat_map(|below| &below.extensions.alternative_names);
        ca.extensions.name_constraints.as_ref().is_none_or(|rules| names.all(|it| rules.allow(it)))
    });
    if !names_are_allowed || !policies::are_consistent(chain) {
        return Err(IdentityProblem::ChainConstraint);
    }
    Ok(())
}
