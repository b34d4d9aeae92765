//! `docs/commands.md` is the commands' own help.

use std::{env, fs};

use crate::installing::all_commands;
use crate::support::checkout;

const HEAD: &str = "# Commands

What `-h` prints for each command. `--help` and the manual pages say a little more.
`just reference` writes this page, and a test keeps it true.
";

#[test]
fn the_command_reference_is_up_to_date() {
    let section = |(words, help): (Vec<String>, String)| {
        let name = [&["fabreplay".into()], &words[..]].concat().join(" ");
        let lines: Vec<_> = help.trim_end().lines().map(str::trim_end).collect();
        format!("\n## {name}\n\n```text\n{}\n```\n", lines.join("\n"))
    };
    let page = HEAD.to_owned() + &all_commands().into_iter().map(section).collect::<String>();
    let path = checkout().join("docs/commands.md");
    if env::var_os("FABREPLAY_REWRITE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "it is outdated: run `just reference`");
}
