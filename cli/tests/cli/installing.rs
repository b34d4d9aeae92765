//! What a shell and a manual need of the command.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{PROGRAM, checkout, fabreplay, text_of};

/// The words after `fabreplay` and the short help of every command, each before its own commands.
pub fn all_commands() -> Vec<(Vec<String>, String)> {
    fn from(words: Vec<String>) -> Vec<(Vec<String>, String)> {
        let help = text_of(fabreplay(&[]).env_clear().args(&words).arg("-h"), 0);
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        let below = |name: &str| from([&words[..], &[name.into()]].concat());
        let below = names.filter(|name| *name != "help").flat_map(below).collect();
        [vec![(words, help)], below].concat()
    }
    from(Vec::new())
}

#[test]
fn each_command_has_an_example_whose_flags_exist() {
    for (words, help) in all_commands().iter().filter(|(_, help)| !help.contains("Commands:")) {
        let call = format!("fabreplay {} ", words.join(" "));
        let (flags, examples) = help.split_once("\nExample").unwrap_or_default();
        let calls: Vec<_> = examples.lines().filter_map(|line| line.split_once(&call)).collect();
        assert!(!calls.is_empty(), "{call}has no example");
        let used = calls.iter().flat_map(|(_, rest)| rest.split(' ').take_while(|it| *it != "|"));
        for flag in used.filter(|word| word.starts_with("--")) {
            assert!(flags.contains(&format!("{flag} ")), "{call}has no {flag}");
        }
    }
}

#[test]
fn each_command_has_a_manual_page() {
    let folder = TempDir::new().unwrap();
    text_of(fabreplay(&["man", "--out"]).arg(folder.path().join("man1")), 0);
    for (words, _) in all_commands() {
        let name = [&["fabreplay".into()], &words[..]].concat().join("-");
        let page = fs::read_to_string(folder.path().join(format!("man1/{name}.1"))).unwrap();
        assert!(page.contains(&format!(".TH {name} 1")) && page.contains(".SH SYNOPSIS"), "{page}");
    }
}

#[test]
fn bash_completes_a_flag() {
    let script = text_of(&mut fabreplay(&["completions", "bash"]), 0)
        + "COMP_WORDS=(fabreplay audit --thro) COMP_CWORD=2
           _fabreplay fabreplay --thro audit
           echo ${COMPREPLY[@]}";
    assert_eq!(text_of(assert_cmd::Command::new("bash").write_stdin(script), 0), "--through\n");
}

#[test]
fn the_version_is_the_packages() {
    let expected = format!("fabreplay {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(text_of(&mut fabreplay(&["--version"]), 0), expected);
}

#[test]
fn no_color_turns_colour_off() {
    for (argument, status) in [("--help", 0), ("--wrong", 2)] {
        let has_colour = |no_color| {
            let mut command = fabreplay(&[argument]);
            command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color);
            text_of(&mut command, status).contains('\x1b')
        };
        assert!(has_colour("") && !has_colour("1"));
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    for line in [
        "--help",
        "completions zsh",
        "audit LEDGER",
        "explain LEDGER 3:0",
        "show LEDGER --config",
        "export LEDGER transactions",
        "diff LEDGER LEDGER",
        "state LEDGER _lifecycle",
        "history LEDGER _lifecycle",
        "whatif LEDGER",
        "snapshot verify fixtures/two-channels/snapshots/assets/4 --against LEDGER",
    ] {
        let line = line.replace("LEDGER", "fixtures/two-channels/peer/chains/chains/assets");
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = Command::new(PROGRAM);
        let output = command.args(line.split(' ')).current_dir(checkout()).stdout(closed).output();
        let output = output.unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]), "{line}");
    }
}
