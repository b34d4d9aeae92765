//! No job takes a damaged store, or one of a later release, for a good one.

use super::site::{Files, Job, Site, errors, files_in, write_files};

/// Runs the job on its store as `spoil` leaves it. Gives the refusal of the job, or of the first
/// command that reads its result. With neither, the result is right.
fn refusal(site: &Site, job: Job, spoil: impl FnOnce(&mut Files)) -> Option<String> {
    site.set_up(job);
    let store = site.path(job.input().unwrap());
    let sound = files_in(&store);
    let mut spoilt = sound.clone();
    spoil(&mut spoilt);
    write_files(&store, &spoilt);
    let output = site.command(job.line()).output().unwrap();
    let refusal = if output.status.success() {
        site.check_result(job).err()
    } else {
        assert_eq!(output.status.code(), Some(2), "{job:?}: {}", errors(&output));
        assert!(job.fills_a_store() || !site.path("work/out").exists());
        Some(errors(&output))
    };
    write_files(&store, &sound);
    refusal
}

#[test]
fn a_damaged_store_is_refused_or_its_damage_is_never_read() {
    let site = Site::new();
    for job in Job::ALL.into_iter().filter(|job| job.input().is_some()) {
        site.set_up(job);
        let files = files_in(&site.path(job.input().unwrap()));
        let mut refused = 0;
        for name in files.keys().filter(|name| !files[*name].is_empty()) {
            let middle = files[name].iter().rposition(|&byte| byte != 0).unwrap() / 2;
            let flip = |files: &mut Files| files.get_mut(name).unwrap()[middle] ^= 1;
            if let Some(said) = refusal(&site, job, flip) {
                assert!(said.contains("the store is damaged"), "{job:?}, {name:?}: {said}");
                refused += 1;
            }
        }
        assert!(refused >= 2, "{job:?}: not even the seal and one table");
    }
}

#[test]
fn a_store_of_a_newer_format_is_refused() {
    let site = Site::new();
    for job in Job::ALL.into_iter().filter(|job| job.input().is_some()) {
        let seal = b"fabreplay store, format 99\n";
        let said = refusal(&site, job, |files| _ = files.insert("FABREPLAY".into(), seal.into()));
        let said = said.unwrap();
        assert!(said.contains("has format 99") && said.contains("upgrade"), "{job:?}: {said}");
    }
}
