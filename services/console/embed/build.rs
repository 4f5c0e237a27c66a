//! Builds the console where there is Node. It works on a copy in `OUT_DIR`, and leaves the sources' folder as it is.
//!
//! `REMIT_CONSOLE` is `auto` (the default), `required` or `off`.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

/// From the repository's root.
const INPUTS: [&str; 7] = [
    "services/console/.npmrc",
    "services/console/index.html",
    "services/console/package.json",
    "services/console/package-lock.json",
    "services/console/src",
    "services/console/vite.config.ts",
    "examples/acme/manifest.yaml",
];
const IS_NEW_ENOUGH: &str = "const [a, b] = process.versions.node.split('.').map(Number); \
    process.exit(a > 22 || (a === 22 && b >= 12) || (a === 20 && b >= 19) ? 0 : 1)";

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=REMIT_CONSOLE");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (copy, console) = (out.join("tree"), out.join("tree/services/console"));
    copy_inputs(&copy)?;
    let is_ready = match env::var("REMIT_CONSOLE").unwrap_or_default().as_str() {
        "off" => false,
        "required" => install(&console).map(|()| true)?,
        "auto" | "" => {
            install(&console).inspect_err(|why| println!("cargo::warning=There is no console: {why}")).is_ok()
        }
        other => bail!("REMIT_CONSOLE is `{other}`; expected `auto`, `required` or `off`"),
    };
    let mut table = String::new();
    if is_ready {
        run(Command::new("npm").args(["run", "build"]).current_dir(&console))?;
        let built = console.join("dist");
        for file in files(&built)? {
            table += &format!("({:?}, include_bytes!({file:?})),\n", file.strip_prefix(&built)?);
        }
    }
    Ok(fs::write(out.join("files.rs"), format!("&[{table}]"))?)
}

fn copy_inputs(copy: &Path) -> Result<()> {
    let root = Path::new("../..");
    drop(fs::remove_dir_all(copy.join("services/console/src")));
    for input in INPUTS.map(|input| root.join(input)) {
        println!("cargo::rerun-if-changed={}", input.display());
        for file in files(&input)? {
            let to = copy.join(file.strip_prefix(root)?);
            fs::create_dir_all(to.parent().unwrap_or(copy))?;
            fs::copy(&file, to)?;
        }
    }
    Ok(())
}

fn install(console: &Path) -> Result<()> {
    run(Command::new("node").args(["--eval", IS_NEW_ENOUGH])).context("it takes Node 20.19, or 22.12 or later")?;
    let (lock, installed) = (console.join("package-lock.json"), console.join("node_modules/.installed"));
    if fs::read(&installed).ok() != Some(fs::read(&lock)?) {
        run(Command::new("npm").args(["ci", "--omit=dev"]).current_dir(console)).context("`npm ci` failed")?;
        fs::copy(lock, installed)?;
    }
    Ok(())
}

fn files(under: &Path) -> Result<Vec<PathBuf>> {
    let all: Vec<_> = WalkDir::new(under).sort_by_file_name().into_iter().collect::<Result<_, _>>()?;
    Ok(all.into_iter().filter(|one| one.file_type().is_file()).map(|one| one.into_path()).collect())
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    Ok(())
}
