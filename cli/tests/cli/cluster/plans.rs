//! `cluster plan`, and the jobs that it writes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::{Site, assert_all_of_mixed, parsed};

fn small_site(load: &str) -> Site {
    let site = Site::empty();
    site.text(&format!("generate smallbank --transactions 600 --out ledger --load {load}"), 0);
    site
}

#[test]
fn the_busiest_chaincode_gets_a_peer_to_itself() {
    let site = small_site("1,3,1,1").planned(2);
    let plan: toml::Table = fs::read_to_string(site.path("plan.toml")).unwrap().parse().unwrap();
    let lists = [0, 1].map(|rank| plan["peer"][rank]["chaincodes"].to_string());
    assert_eq!(lists, [r#"["smallbank1"]"#, r#"["smallbank0", "smallbank2", "smallbank3"]"#]);

    let mode = |name: &str| fs::metadata(site.path(name)).unwrap().permissions().mode() & 0o077;
    assert_eq!(["plan.keys/feeder.seed", "plan.keys/peer-1.key"].map(mode), [0, 0]);
    let again = site.text("cluster plan ledger --peers 3 --out plan.toml", 2);
    assert!(again.contains("is there already"), "{again}");
}

#[test]
fn a_chaincode_has_exactly_one_owner_however_the_plan_is_edited() {
    let site = Site::of_mixed().planned(2);
    site.edit("plan.toml", "twice.toml", |plan| {
        plan.replace("chaincodes = [", "chaincodes = ['x', ")
    });
    let text = site.text("cluster run ledger --store s --plan twice.toml", 2);
    assert!(text.contains("chaincode \"x\" has two owners, peer 0 and peer 1"), "{text}");

    site.edit("plan.toml", "unlisted.toml", |plan| {
        plan.replace("\"alpha\"", "'not-in-the-ledger'")
    });
    assert_all_of_mixed(&parsed(
        &site.text("cluster run ledger --store s --plan unlisted.toml --json", 0),
    ));
}

#[test]
fn a_slurm_job_takes_any_path_as_it_is() {
    let site = small_site("1,1");
    let odd = "it's$(odd)%%PLAN%%";
    fs::rename(site.path("ledger"), site.path(odd)).unwrap();
    site.text(&format!("cluster plan {odd} --peers 2 --out plan.toml --slurm job.sh"), 0);
    let script = fs::read_to_string(site.path("job.sh")).unwrap();
    assert!(script.contains("#SBATCH --ntasks=2\n"), "{script}");
    let settings = script.split("\n\n").next().unwrap().to_owned();
    let output = Command::new("bash").arg("-c").arg(settings + "\necho \"${SOURCES[@]}\"").output();
    assert_eq!(output.unwrap().stdout, format!("{}\n", site.path(odd).display()).as_bytes());
    assert!(fs::read_to_string(site.path("plan.toml")).unwrap().contains("tls = true"));
}

#[test]
fn a_kubernetes_job_gives_its_pods_the_plans_names() {
    let site = small_site("1,1");
    site.text("cluster plan ledger --peers 2 --out plan.toml --kubernetes job.yaml --image x:1", 0);
    let manifest = fs::read_to_string(site.path("job.yaml")).unwrap();
    let name = manifest.lines().find_map(|line| line.trim().strip_prefix("subdomain: ")).unwrap();
    assert!(
        manifest.contains(&format!(
            "name: {name}\nspec:\n  completionMode: Indexed\n  completions: 2\n"
        ))
    );
    let plan = fs::read_to_string(site.path("plan.toml")).unwrap();
    assert!(
        plan.contains(&format!("\"{name}-1.{name}:7062\"")) && plan.contains("tls = true"),
        "{plan}"
    );
}
