//! `keelway ui`.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::net::TcpListener;

use super::args::Common;
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use super::signals::stop_signal;
use super::target::note_other_store;
use crate::clock::{Clock, SystemClock};
use crate::service::{IapConfig, Source, Verifier, viewer};
use crate::settings::Environment;

pub async fn ui(
    port: u16,
    behind_iap: bool,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    note_other_store("ui", common, out);
    let common = &spelled_out(common);
    let clock: Arc<dyn Clock> = Arc::new(SystemClock);
    let iap = behind_iap.then(|| IapConfig::read(&Environment::of_process())).transpose()?;
    let address =
        iap.as_ref().map_or(SocketAddr::from((Ipv4Addr::LOCALHOST, port)), |iap| iap.address);
    let listener = TcpListener::bind(address).await.map_err(|error| {
        CliError::failed(format!("cannot listen on {address}: {error}\n  remedy: choose another port; 0 takes any free one"))
    })?;
    let mut url = Some(format!("http://{}", listener.local_addr().map_err(CliError::failed)?));
    let source = Source::new(clock.clone(), common.sandbox);
    let verifier = iap.map(|iap| Verifier::of_iap(&iap.keys_url, &iap.audience, clock.clone()));
    let router = viewer(source.clone(), verifier, common.project.clone());
    tokio::spawn(axum::serve(listener, router).into_future());

    let (mut stop, mut is_stopped) = (Box::pin(stop_signal()?), false);
    while !is_stopped {
        let show = async |session: &Session| {
            let setup = session.setup.clone();
            source.read_from(setup.records, setup.provider, session.flags.clone());
            if let Some(url) = url.take() {
                out.result(
                    format!("The status page is at {url}. Interrupt to stop."),
                    json!({"url": url}),
                );
            }
            tokio::select! {
                () = &mut stop => is_stopped = true,
                // The command whose rehearsal it reads may end, and then it takes that over.
                () = clock.sleep(Duration::from_secs(1)), if session.is_guest => {}
            }
            Ok(Exit::Done)
        };
        Session::with(common, None, Access::Host, out, show).await?;
    }
    Ok(Exit::Done)
}

/// The page's commands are pasted into other shells, with other folders and variables.
fn spelled_out(common: &Common) -> Common {
    let env = Environment::of_process();
    let given = |flag: &Option<String>, variable| {
        flag.clone().or(env.get(variable).filter(|_| !common.sandbox).map(str::to_owned))
    };
    let state = given(&common.state, "KEELWAY_STATE").map(|state| {
        let folder = std::path::absolute(&state).ok().filter(|_| !state.contains(':'));
        folder.map_or(state, |folder| folder.display().to_string())
    });
    Common { state, topic: given(&common.topic, "KEELWAY_TOPIC"), ..common.clone() }
}
