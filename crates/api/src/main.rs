//! Prints the public API of `warpfold`, given the JSON messages of a `cargo clippy` or `cargo check` on standard input.
//!
//! It calls rustdoc itself, on the metadata that those messages name. `cargo doc` would check every dependency again.

use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::{error::Error, path::Path};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let messages = io::stdin().lines().map(|line| Ok(serde_json::from_str(&line?)?)).collect::<Outcome<Vec<_>>>()?;
    let folder = tempfile::tempdir()?;
    let mut libraries = libraries(&messages);
    let own = libraries.remove("warpfold").ok_or("the messages do not show that `warpfold` was checked")?;
    document(own, &libraries, folder.path())?;
    let api = public_api::Builder::from_rustdoc_json(folder.path().join("warpfold.json"))
        .omit_blanket_impls(true)
        .build()
        .map_err(|error| format!("{error}; the version of `public-api` must match rustdoc's"))?;
    let mut lines = without_repeats(api.items().map(ToString::to_string).collect());
    lines.extend(features(own).map(|feature| format!("feature {feature}")));
    Ok(writeln!(io::stdout(), "{}", lines.join("\n"))?)
}

/// The prelude's items are listed at the root too, so only their names stay, and any module.
fn without_repeats(mut lines: Vec<String>) -> Vec<String> {
    const PRELUDE: &str = "warpfold::prelude::";
    let is_in_prelude = |line: &String| line.contains(PRELUDE);
    if let Some((first, last)) = lines.iter().position(is_in_prelude).zip(lines.iter().rposition(is_in_prelude)) {
        let name = |line: &String| {
            if line.starts_with("pub mod ") {
                return Some(line.clone());
            }
            let name = line.split_once(PRELUDE)?.1.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
            Some(format!("pub use {PRELUDE}{name}"))
        };
        let names: BTreeSet<_> = lines[first..=last].iter().filter_map(name).collect();
        lines.splice(first..=last, names);
    }
    lines
}

/// The message for each library and macro crate that was checked, by its name.
fn libraries(messages: &[Value]) -> BTreeMap<&str, &Value> {
    // What has an `.rlib` was built for a macro or a build script.
    let is_checked = |message: &&Value| match message["target"]["kind"][0].as_str() {
        Some("lib") => file_of(message).ends_with(".rmeta"),
        Some("proc-macro") => file_of(message).ends_with(std::env::consts::DLL_SUFFIX),
        _ => false,
    };
    let checked = messages.iter().filter(|message| message["profile"]["test"] == false).filter(is_checked);
    checked.map(|message| (text(&message["target"]["name"]), message)).collect()
}

/// Writes `warpfold.json` into `folder`.
fn document(own: &Value, libraries: &BTreeMap<&str, &Value>, folder: &Path) -> Outcome {
    let deps = Path::new(file_of(own)).parent().ok_or("cargo gave no path for `warpfold`")?;
    let mut rustdoc = Command::new("rustdoc");
    // JSON is an unstable output.
    rustdoc.env("RUSTC_BOOTSTRAP", "1").args(["-Zunstable-options", "--output-format=json", "--crate-name=warpfold"]);
    rustdoc.arg(text(&own["target"]["src_path"])).args(["--edition", text(&own["target"]["edition"])]);
    rustdoc.arg("--out-dir").arg(folder).arg(format!("-Ldependency={}", deps.display())).arg("-Dwarnings");
    rustdoc.args(features(own).map(|feature| format!("--cfg=feature={feature:?}")));
    rustdoc.args(libraries.iter().map(|(name, message)| format!("--extern={name}={}", file_of(message))));
    let status = rustdoc.stdin(Stdio::null()).status().map_err(|error| format!("cannot run rustdoc: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("rustdoc failed: {status}").into()) }
}

fn features(message: &Value) -> impl Iterator<Item = &str> {
    message["features"].as_array().into_iter().flatten().map(text)
}

fn file_of(message: &Value) -> &str {
    text(&message["filenames"][0])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
