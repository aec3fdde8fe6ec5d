//! Reads the files that commands are given.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use super::args::{Common, Input, SPEC_FILE};
use super::output::Output;
use crate::import::{self, Imported, Options, Source};
use crate::spec::printable::field;
use crate::spec::text::decode;
use crate::spec::{self, MAX_BYTES, Problem, Spec};

fn read(path: &Path) -> Result<Source, Vec<Problem>> {
    let is_stdin = path == Path::new("-");
    let file = if is_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
    let content = || -> io::Result<Vec<u8>> {
        let input: Box<dyn Read> =
            if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        // One byte over is enough for the reader to refuse it.
        let mut bytes = Vec::new();
        input.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    match content() {
        Ok(bytes) => Ok(Source { file, bytes }),
        Err(error) => {
            let remedy = match path == Path::new(SPEC_FILE) && !path.exists() {
                true => "name your spec's file, or write one with `keelway init`",
                false if path.extension().is_none() => {
                    "check the path; this takes a file, and not a deployment's name"
                }
                false => "check the path",
            };
            Err(problem(file, "", format!("cannot read it: {error}"), remedy))
        }
    }
}

/// Each spec, with the files that it came from. The Terraform files among them make one together.
pub fn read_specs(
    input: &Input,
    common: &Common,
    out: Output,
) -> Result<Vec<(String, Spec)>, Vec<Problem>> {
    let options = &input.import;
    let has_options = options.stack.is_some() || options.name.is_some() || !options.sets.is_empty();
    let is_tfvars = |path: &&PathBuf| {
        let name = path.to_string_lossy().to_lowercase();
        name.ends_with(".tfvars") || name.ends_with(".tfvars.json") || (name == "-" && has_options)
    };
    let (tfvars, specs): (Vec<&PathBuf>, Vec<&PathBuf>) = input.files.iter().partition(is_tfvars);
    if let Some(spec) = specs.first().filter(|_| has_options && tfvars.is_empty()) {
        let cause =
            "--set, --stack and --name are for .tfvars files, and this is not one".to_owned();
        return Err(problem(spec.display().to_string(), "", cause, "edit the spec instead"));
    }
    if !input.overlay.is_empty() {
        let ([base], []) = (&specs[..], &tfvars[..]) else { return Err(needs_one_spec(input)) };
        return read_layers(base, &input.overlay, common).map(|spec| vec![spec]);
    }
    let imported = (!tfvars.is_empty()).then(|| {
        let names: Vec<String> = tfvars.iter().map(|path| path.display().to_string()).collect();
        import(tfvars.iter().copied(), options, common, out)
            .map(|spec| (names.join(" + "), spec.spec))
    });
    all(specs.into_iter().map(|path| read_spec(path, common)).chain(imported))
}

pub fn needs_one_spec(input: &Input) -> Vec<Problem> {
    let file = input.overlay.first().map(|path| path.display().to_string()).unwrap_or_default();
    let cause = "an overlay goes over one spec in YAML or JSON".to_owned();
    problem(file, "", cause, "give one such file, which `keelway import` makes of .tfvars")
}

fn read_layers(
    base: &Path,
    overlays: &[PathBuf],
    common: &Common,
) -> Result<(String, Spec), Vec<Problem>> {
    let paths = [base].into_iter().chain(overlays.iter().map(PathBuf::as_path));
    let sources = all(paths.map(read))?;
    let layers = Vec::from_iter(sources.iter().map(|source| (&*source.file, &*source.bytes)));
    let spec = spec::parse_layers(&layers).map_err(|problems| with_excerpts(problems, &sources))?;
    let names = Vec::from_iter(layers.iter().map(|(file, _)| *file)).join(" + ");
    check_project(&names, &spec, common).map(|()| (names, spec))
}

pub fn read_spec(path: &Path, common: &Common) -> Result<(String, Spec), Vec<Problem>> {
    let (file, spec) = parse(path, spec::parse)?;
    check_project(&file, &spec, common).map(|()| (file, spec))
}

/// With its name for messages.
pub fn parse<T>(
    path: &Path,
    parse: fn(&str, &[u8]) -> Result<T, Vec<Problem>>,
) -> Result<(String, T), Vec<Problem>> {
    let source = read(path)?;
    match parse(&source.file, &source.bytes) {
        Ok(content) => Ok((source.file, content)),
        Err(problems) => Err(with_excerpts(problems, &[source])),
    }
}

/// The notes go to stderr.
pub fn import<'a>(
    paths: impl Iterator<Item = &'a PathBuf>,
    options: &Options,
    common: &Common,
    out: Output,
) -> Result<Imported, Vec<Problem>> {
    let sources = all(paths.map(|path| read(path)))?;
    let imported =
        import::import(&sources, options).map_err(|problems| with_excerpts(problems, &sources))?;
    check_project(sources.first().map_or("", |source| &source.file), &imported.spec, common)?;
    imported.notes.iter().for_each(|note| out.aside(format!("note: {}", field(note))));
    Ok(imported)
}

fn check_project(file: &str, spec: &Spec, common: &Common) -> Result<(), Vec<Problem>> {
    let Some(other) = common.project.as_ref().filter(|given| **given != spec.project) else {
        return Ok(());
    };
    let cause = format!("it is {}, but --project or KEELWAY_PROJECT says {other}", spec.project);
    Err(problem(file.to_owned(), "project", cause, "make them agree, or give only the file's"))
}

/// Every value, or every problem of every file.
fn all<T>(results: impl Iterator<Item = Result<T, Vec<Problem>>>) -> Result<Vec<T>, Vec<Problem>> {
    let (mut values, mut problems) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(found) => problems.extend(found),
        }
    }
    if problems.is_empty() { Ok(values) } else { Err(problems) }
}

fn problem(file: String, path: &str, cause: String, remedy: &str) -> Vec<Problem> {
    vec![Problem::new(&file, None, path, cause, remedy)]
}

/// Only on a terminal, since anything else may be a log, and never of a line that may hold a secret.
fn with_excerpts(mut problems: Vec<Problem>, sources: &[Source]) -> Vec<Problem> {
    for Source { file, bytes } in sources.iter().filter(|_| io::stderr().is_terminal()) {
        let text = decode(file, bytes).unwrap_or_default();
        // Any line may belong to a Secret among the manifests.
        if text.contains("Secret") {
            continue;
        }
        for problem in problems.iter_mut().filter(|problem| problem.file == *file) {
            let line = problem.line.and_then(|line| text.lines().nth(line.checked_sub(1)?));
            let about = format!("{} {}", problem.path, line.unwrap_or_default()).to_lowercase();
            let may_be_secret =
                ["secret", "password", "token"].iter().any(|word| about.contains(word));
            problem.excerpt = line.filter(|_| !may_be_secret).map(str::to_owned);
        }
    }
    problems
}
