//! The commands that use no network.

use std::io::Write;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::args::{Cli, Common, Input};
use super::error::{CliError, Exit};
use super::files;
use super::output::Output;
use crate::preflight::all_permissions;
use crate::record::Key;
use crate::spec::Spec;
use crate::spec::printable::{field, one_line};

pub fn validate(input: &Input, common: &Common, out: Output) -> Result<Exit, CliError> {
    let (files, mut specs): (Vec<String>, Vec<Spec>) =
        files::read_specs(input, common, out)?.into_iter().unzip();
    for manifest in specs.iter_mut().flat_map(|spec| &mut spec.manifests) {
        manifest.0 = manifest.masked();
    }
    for warning in specs.iter().flat_map(Spec::warnings) {
        out.aside(format!("warning: {}", field(warning)));
    }
    let line = |(file, spec)| format!("{}: valid ({})\n", one_line(file), Key::of(spec));
    let text: String = files.iter().zip(&specs).map(line).collect();
    out.unmarked().result(text, if let [only] = &specs[..] { json!(only) } else { json!(specs) });
    Ok(Exit::Done)
}

pub fn import(input: &Input, common: &Common, out: Output) -> Result<Exit, CliError> {
    if !input.overlay.is_empty() {
        return Err(files::needs_one_spec(input).into());
    }
    let imported = files::import(input.files.iter(), &input.import, common, out)?;
    out.unmarked().result(imported.yaml, imported.spec);
    Ok(Exit::Done)
}

pub fn completions(shell: Shell) -> Result<Exit, CliError> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "keelway", &mut script);
    std::io::stdout().write_all(&script).ok();
    Ok(Exit::Done)
}

pub fn schemas(dir: &Path) -> Result<Exit, CliError> {
    let unwritable =
        |error| CliError::failed(format!("cannot write to {}: {error}", dir.display()));
    std::fs::create_dir_all(dir).map_err(unwritable)?;
    for (name, schema) in crate::service::documents() {
        std::fs::write(dir.join(name), format!("{schema:#}\n")).map_err(unwritable)?;
    }
    Ok(Exit::Done)
}

pub fn permissions(out: Output) -> Exit {
    let all = Vec::from_iter(all_permissions());
    out.result(all.join("\n"), serde_json::json!({"permissions": all}));
    Exit::Done
}
