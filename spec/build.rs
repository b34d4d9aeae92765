//! Lists every module and configuration in this folder, so that the binary can carry them.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=.");
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("set by Cargo"));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("set by Cargo"));

    let mut names = model_files(&root, "")?;
    for folder in fs::read_dir(root.join("checks"))? {
        let folder = format!("checks/{}/", folder?.file_name().display());
        names.extend(model_files(&root, &folder)?);
    }
    names.sort();

    let mut table = String::from("&[\n");
    for name in names {
        let path = root.join(&name);
        writeln!(table, "({name:?}, include_str!({path:?})),").expect("a string can grow");
    }
    fs::write(out.join("files.rs"), table + "]")
}

fn model_files(root: &Path, folder: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root.join(folder))? {
        let name = format!("{folder}{}", entry?.file_name().display());
        if name.ends_with(".tla") || name.ends_with(".cfg") {
            names.push(name);
        }
    }
    Ok(names)
}
