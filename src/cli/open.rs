//! `keelway open`.

use std::net::Ipv4Addr;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::json;
use tokio::net::TcpListener;

use super::args::Common;
use super::error::{CliError, Exit};
use super::job_args::Whose;
use super::job_session::JobSession;
use super::output::Output;
use super::session::Access;
use super::signals::stop_signal;
use crate::jobs::Destination;
use crate::record::ServiceOutput;

pub async fn open(
    whose: &Whose,
    site: &str,
    port: Option<u16>,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    JobSession::with(whose.name.as_deref(), common, Access::Host, out, async |session| {
        let profiles = session.platform.profiles(whose.team.as_deref()).await?;
        let destination = Destination::find(&session.platform, &profiles, site)?;
        destination.endpoint().await?;
        let port = port.unwrap_or(ServiceOutput::local_port(destination.site.port));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
            CliError::usage(format!("cannot listen on port {port}: {error}"), "give another --port, or 0 for any")
        })?;
        let url = format!("http://localhost:{}", listener.local_addr().map_err(CliError::failed)?.port());
        let (mut stop, mut connections) = (Box::pin(stop_signal()?), FuturesUnordered::new());
        let rehearsal = if out.rehearsal { " In this rehearsal, no container really runs there." } else { "" };
        out.result(format!("{} is at {url}, until you interrupt this.{rehearsal}", destination.site.name), json!({"url": url}));
        loop {
            tokio::select! {
                () = &mut stop => return Ok(Exit::Done),
                accepted = listener.accept() => connections.push(destination.serve(accepted.map_err(CliError::failed)?.0)),
                Some(ended) = connections.next() => {
                    if let Err(fault) = ended {
                        out.aside(format!("warning: {fault}"));
                    }
                }
            }
        }
    })
    .await
}
