//! The table of checks: a file for each model, and a row for each run of a checker.

mod deferred;
mod pipeline;
mod serial;
mod snapshot_copy;

use crate::files;

const MODELS: &[&[Check]] =
    &[serial::CHECKS, pipeline::CHECKS, deferred::CHECKS, snapshot_copy::CHECKS];

/// Every check of every tier, model by model.
pub fn checks() -> impl Iterator<Item = &'static Check> {
    MODELS.iter().copied().flatten()
}

/// One run of a checker, and the answer that it must give.
#[derive(Debug, Clone, Copy)]
pub struct Check {
    name: &'static str,
    pub(crate) module: &'static str,
    bounds: &'static str,
    pub(crate) method: Method,
    tier: Tier,
    expectation: Expectation,
}

/// Which checker a check needs, and how long it may take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tier {
    /// TLC, in seconds.
    Quick,
    /// TLC, in minutes.
    Large,
    /// Apalache.
    Apalache,
}

/// The answer that a check must give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expectation {
    /// Every property holds.
    Holds,
    /// A repair is switched off, so this property must be violated.
    Violates(&'static str),
    /// This invariant denies an interesting state, so it must be violated.
    Reaches(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    /// TLC visits every reachable state.
    Explore,
    /// Apalache checks the type annotations.
    Types,
    /// Apalache checks every run of at most this many steps.
    Bounded { steps: u32 },
    /// Apalache checks the states after one step, and not the initial ones.
    Step,
}

impl Check {
    /// TLC on `module`, configured by `checks/<name>.cfg`. A name is `Model/subject`.
    const fn tlc(name: &'static str, module: &'static str, bounds: &'static str) -> Self {
        let (method, tier, expectation) = (Method::Explore, Tier::Quick, Expectation::Holds);
        Check { name, module, bounds, method, tier, expectation }
    }

    /// Apalache on runs of up to `steps` steps from the configuration's `INIT`.
    const fn apalache(
        name: &'static str,
        module: &'static str,
        bounds: &'static str,
        steps: u32,
    ) -> Self {
        let method = Method::Bounded { steps };
        Check { method, tier: Tier::Apalache, ..Check::tlc(name, module, bounds) }
    }

    /// Apalache on one step from an `INIT` that already satisfies the invariant.
    const fn step(name: &'static str, module: &'static str, bounds: &'static str) -> Self {
        Check { method: Method::Step, ..Check::apalache(name, module, bounds, 1) }
    }

    /// Apalache's type checker on `module` and all that it uses. It needs no configuration.
    const fn types(name: &'static str, module: &'static str) -> Self {
        Check { method: Method::Types, ..Check::apalache(name, module, "any size", 0) }
    }

    const fn large(self) -> Self {
        Check { tier: Tier::Large, ..self }
    }

    const fn violates(self, property: &'static str) -> Self {
        Check { expectation: Expectation::Violates(property), ..self }
    }

    const fn reaches(self, invariant: &'static str) -> Self {
        Check { expectation: Expectation::Reaches(invariant), ..self }
    }

    /// The model and what is checked of it, as in `Pipeline/ranges`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The sizes at which the model is checked, in words.
    pub fn bounds(&self) -> &'static str {
        self.bounds
    }

    pub fn tier(&self) -> Tier {
        self.tier
    }

    pub fn expectation(&self) -> Expectation {
        self.expectation
    }

    /// The invariants and temporal properties that are checked.
    pub fn properties(&self) -> Vec<&'static str> {
        if self.method == Method::Types {
            return vec!["types"];
        }
        [self.section("INVARIANT"), self.temporal_properties()].concat()
    }

    pub(crate) fn temporal_properties(&self) -> Vec<&'static str> {
        [self.section("PROPERTY"), self.section("PROPERTIES")].concat()
    }

    pub(crate) fn config_path(&self) -> String {
        format!("checks/{}.cfg", self.name)
    }

    /// The names that the configuration lists under `keyword` or its plural.
    fn section(&self, keyword: &str) -> Vec<&'static str> {
        let config = files::text_of(&self.config_path()).unwrap_or_default();
        let uncommented = config.lines().filter_map(|line| line.split("\\*").next());
        let mut inside = false;
        let mut names = Vec::new();
        for word in uncommented.flat_map(str::split_whitespace) {
            if word.len() > 3 && word.bytes().all(|b| b.is_ascii_uppercase() || b == b'_') {
                inside = word == keyword || word.strip_suffix('S') == Some(keyword);
            } else if inside {
                names.push(word);
            }
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_configuration_has_exactly_one_row() {
        let configured = checks().filter(|check| check.method != Method::Types);
        let mut rows: Vec<_> = configured.map(Check::config_path).collect();
        rows.sort();
        let paths = files::FILES.iter().map(|(path, _)| *path);
        let configs: Vec<_> = paths.filter(|path| path.starts_with("checks/")).collect();
        assert_eq!(rows, configs);
    }

    #[test]
    fn every_row_checks_something_of_a_module_that_exists() {
        let mut names = BTreeSet::new();
        for check in checks() {
            assert!(names.insert(check.name), "{} is listed twice", check.name);
            assert!(files::text_of(&format!("{}.tla", check.module)).is_some(), "{check:?}");
            assert!(!check.properties().is_empty(), "{check:?}");
            if let Expectation::Violates(name) | Expectation::Reaches(name) = check.expectation {
                assert!(check.properties().contains(&name), "{check:?}");
            }
        }
    }
}
