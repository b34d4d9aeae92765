//! `fabreplay spec check`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use fabreplay_core::Outcome;
use fabreplay_spec::{Apalache, Check, Expectation, Report, Tier, checks};
use indicatif::HumanCount;

use crate::checkers::TlcFlag;
use crate::exit::Failure;
use crate::output::print;

/// The TLA+ models of the protocols
#[derive(Args)]
pub struct Spec {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Check(CheckModels),
}

/// Run the model checkers on the models that this program carries
///
/// Some checks switch a safeguard off or deny an interesting state. Those pass only if the checker
/// finds the violation that they name.
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay spec check Pipeline --tlc tla2tools.jar")]
struct CheckModels {
    /// Models, such as `Pipeline`, or single checks, such as `Pipeline/races` [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Which checks of those models to run; may be repeated
    #[arg(long, value_enum, value_delimiter = ',', default_value = "quick")]
    tier: Vec<TierFlag>,

    /// Also show the steps of the violations that are expected
    #[arg(long)]
    steps: bool,

    #[command(flatten)]
    tlc: TlcFlag,

    /// Apalache's launcher, `apalache-mc`
    #[arg(long, value_name = "PROGRAM", env = "FABREPLAY_APALACHE")]
    apalache: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum TierFlag {
    /// TLC at small bounds, seconds each
    Quick,
    /// TLC at larger bounds, minutes each
    Large,
    /// Apalache: types, inductive invariants and bounded runs
    Apalache,
}

impl Spec {
    pub fn run(self) -> Result<Outcome, Failure> {
        let Action::Check(command) = self.action;
        command.run()
    }
}

impl CheckModels {
    fn run(self) -> Result<Outcome, Failure> {
        let (selected, left_out) = self.select()?;
        let for_apalache = |check: &&Check| check.tier() == Tier::Apalache;
        let tlc = selected.iter().any(|check| !for_apalache(check)).then(|| self.tlc.open());
        let apalache = selected.iter().any(for_apalache).then(|| self.open_apalache());
        let (tlc, apalache) = (tlc.transpose()?, apalache.transpose()?);

        let table = Table::fitting(&selected);
        print(&table.row(["Check", "Bounds", "States", "Time", "Properties"]))?;
        let mut failed = 0;
        for check in &selected {
            let report = match (&tlc, &apalache) {
                (_, Some(apalache)) if for_apalache(check) => apalache.check(check)?,
                (Some(tlc), _) => tlc.check(check)?,
                _ => unreachable!("each checker that is needed was opened"),
            };
            failed += usize::from(!report.passed);
            let states = report.states.map_or("-".into(), |states| HumanCount(states).to_string());
            let time = format!("{:.1} s", report.time.as_secs_f64());
            let answer = answer(check, &report);
            print(&table.row([check.name(), check.bounds(), &states, &time, &answer]))?;
            if let Some(run) = report.counterexample.filter(|_| self.steps || !report.passed) {
                print(&format!("\n{run}\n"))?;
            }
        }
        let version = apalache.map(|apalache| format!(" Apalache is {}.", apalache.version()));
        let (passed, version) = (selected.len() - failed, version.unwrap_or_default());
        print(&format!(
            "\nPassed {passed} of {}.{version}\n{}",
            selected.len(),
            not_run(&left_out)
        ))?;
        Ok(if failed == 0 { Outcome::Clean } else { Outcome::Findings })
    }

    /// The checks to run, and those of the same models in other tiers.
    fn select(&self) -> Result<(Vec<&'static Check>, Vec<&'static Check>), Failure> {
        let is_named = |check: &Check, name: &str| check.name().eq_ignore_ascii_case(name);
        let matches = |check: &Check, name: &str| {
            is_named(check, name) || model_of(check).eq_ignore_ascii_case(name)
        };
        if let Some(name) = self.names.iter().find(|name| !checks().any(|c| matches(c, name))) {
            let mut models: Vec<_> = checks().map(model_of).collect();
            models.dedup();
            let hint = format!("name one of {}, or a check from its table", models.join(", "));
            return Err(Failure::new(format!("there is no model or check {name:?}"), Some(hint)));
        }
        let (selected, left_out): (Vec<_>, _) = checks()
            .filter(|check| self.names.is_empty() || self.names.iter().any(|n| matches(check, n)))
            .partition(|check| {
                self.tier.iter().any(|flag| flag.tier() == check.tier())
                    || self.names.iter().any(|name| is_named(check, name))
            });
        if selected.is_empty() {
            return Err(Failure::new(
                "that model has no check in that tier",
                Some("choose another --tier".into()),
            ));
        }
        Ok((selected, left_out))
    }

    fn open_apalache(&self) -> Result<Apalache, Failure> {
        let program = self.apalache.as_ref().ok_or_else(|| {
            let hint = "give bin/apalache-mc from a release of github.com/apalache-mc/apalache \
                        with --apalache or FABREPLAY_APALACHE";
            Failure::new("Apalache was not run: its path is not set", Some(hint.into()))
        })?;
        Ok(Apalache::new(program)?)
    }
}

impl TierFlag {
    fn tier(self) -> Tier {
        match self {
            Self::Quick => Tier::Quick,
            Self::Large => Tier::Large,
            Self::Apalache => Tier::Apalache,
        }
    }
}

fn model_of(check: &Check) -> &'static str {
    check.name().split('/').next().unwrap_or_default()
}

fn answer(check: &Check, report: &Report) -> String {
    let violated = report.counterexample.as_ref().map(|run| run.property());
    match (check.expectation(), violated) {
        (Expectation::Reaches(name), _) if report.passed => format!("ok, reached despite {name}"),
        (_, Some(name)) if report.passed => format!("ok, violates {name} as it must"),
        (_, None) if report.passed => format!("ok: {}", check.properties().join(", ")),
        (_, Some(name)) => format!("FAILED: violates {name}"),
        (_, None) => format!("FAILED: must violate {}", check.properties().join(", ")),
    }
}

fn not_run(left_out: &[&Check]) -> String {
    let line = |flag: &TierFlag| {
        let count = left_out.iter().filter(|check| check.tier() == flag.tier()).count();
        let name = flag.to_possible_value()?;
        (count > 0).then(|| format!("Not run: {count} of --tier {}.\n", name.get_name()))
    };
    TierFlag::value_variants().iter().filter_map(line).collect()
}

/// Rows are printed as they come, so the widths are fixed beforehand.
struct Table {
    name: usize,
    bounds: usize,
}

impl Table {
    fn fitting(checks: &[&Check]) -> Self {
        let widest = |text: fn(&Check) -> &'static str| {
            checks.iter().map(|check| text(check).len()).max().unwrap_or(0)
        };
        Self { name: widest(Check::name), bounds: widest(Check::bounds) }
    }

    fn row(&self, [name, bounds, states, time, answer]: [&str; 5]) -> String {
        let Self { name: name_width, bounds: bounds_width } = self;
        format!("{name:name_width$}  {bounds:bounds_width$}  {states:>10}  {time:>8}  {answer}\n")
    }
}
