//! `keelway images`.

use serde_json::json;

use super::args::{Common, Input};
use super::change::read_spec;
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use crate::preflight::images::{self, Image};
use crate::spec::printable::one_line;
use crate::stages::Inputs;

pub async fn images(input: &Input, common: &Common, out: Output) -> Result<Exit, CliError> {
    let spec = read_spec(input, common, out)?;
    Session::with(common, Some(&spec), Access::Read, out.for_a_file(), async |session| {
        let (choices, inventory) = Default::default();
        let inputs = Inputs::unrecorded(&spec, &choices, &inventory);
        let all = images::list(&session.setup.provider, &inputs).await.map_err(CliError::failed)?;
        let line = |Image { source, image, .. }: &Image| match source == image {
            true => one_line(source),
            false => one_line(format!("{source} {image}")),
        };
        out.unmarked()
            .result(Vec::from_iter(all.iter().map(line)).join("\n"), json!({"images": all}));
        Ok(Exit::Done)
    })
    .await
}
