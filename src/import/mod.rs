//! Turns the variables of a Terraform stack into a spec.
//!
//! A stack's mapping takes each variable out of a [`Scope`](variable::Scope) and either puts it in
//! the [`Draft`](draft::Draft), refuses it or notes why it is unused. What is left in the scope is
//! noted too, so nothing is dropped silently.

mod a3;
mod cluster;
mod copying;
mod draft;
mod files;
mod iap;
mod infrastructure;
mod nemo;
mod pools;
mod ray;
mod ray_cluster;
mod reading;
mod renamed;
mod room;
mod set;
mod stack;
mod tfvars;
mod variable;

use crate::spec::{Name, Problem};
use draft::Draft;
pub use files::{Imported, Source};
pub use stack::Stack;
use variable::Scope;

const HEADING: &str = "For Terraform variables";

/// What the command line adds to the files.
#[derive(Default, clap::Args)]
pub struct Options {
    /// Which Terraform stack the variables are for [default: told from their names]
    #[arg(help_heading = HEADING, long)]
    pub stack: Option<Stack>,
    /// The deployment's name [default: from the Terraform variables]
    #[arg(help_heading = HEADING, long)]
    pub name: Option<String>,
    /// Give or override a variable, a map's key (`cluster_labels.team=a`) or a pool's field by index or name (`gpu_pools.0.spot=true`)
    #[arg(help_heading = HEADING, long = "set", value_name = "VARIABLE[.FIELD]=VALUE")]
    pub sets: Vec<String>,
}

/// A later file replaces a variable whole, as in Terraform. Then come the `sets`.
pub fn import(sources: &[Source], options: &Options) -> Result<Imported, Vec<Problem>> {
    let Options { stack, name, sets } = options;
    let mut problems = Vec::new();
    let mut given = variable::Fields::new();
    for source in sources {
        match tfvars::read(&source.file, &source.bytes) {
            Ok(variables) => given.extend(variables),
            Err(found) => problems.extend(found),
        }
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    let file = sources.first().map_or("import", |source| &source.file);
    let mut draft = Draft::new(sources);
    renamed::translate(&mut given, &mut draft);
    let stack = stack
        .map_or_else(|| stack::detect(file, &given, sets), Ok)
        .map_err(|problem| vec![*problem])?;
    let mut scope = Scope::new(stack.defaults(), given, None);
    for problem in sets.iter().filter_map(|set| set::apply(set, &mut scope).err()) {
        draft.report(*problem);
    }
    map(stack, &mut scope, &mut draft);
    draft.leftovers(scope, &format!("a variable of the {stack} stack"));
    match name.as_deref().map(str::parse::<Name>) {
        Some(Ok(name)) => draft.rename(&name),
        Some(Err(cause)) => draft.report(Problem::new("--name", None, "", cause, "choose another")),
        None => {}
    }
    draft.finish()
}

fn map(stack: Stack, scope: &mut Scope, draft: &mut Draft) {
    match stack {
        Stack::Infrastructure => infrastructure::map(scope, draft),
        Stack::Ray => ray::map(scope, draft),
        Stack::RayCluster => ray_cluster::map(scope, draft),
        Stack::A3 => a3::map(scope, draft),
        Stack::Nemo => nemo::map(scope, draft),
    }
}

#[cfg(test)]
mod tests;
