//! The HTTP service: stateless handlers around one engine.

mod access;
mod addressee;
mod authentication;
mod config;
mod confinement;
mod documents;
mod intake;
mod logs;
mod objects;
mod page;
mod printable;
mod problem;
mod pruning;
#[cfg(test)]
mod reference;
mod routes;
mod state;
mod tokens;
pub mod viewer;

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;

use crate::clock::within;
pub use config::{Config, IapConfig};
pub use documents::documents;
pub use logs::LogWriter;
pub use page::Source;
pub use state::Service;
pub use tokens::Verifier;
pub use viewer::viewer;

/// Cloud Run kills an instance ten seconds after asking it to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(8);

impl Service {
    /// Serves until `stop`, then lets the deliveries in hand finish. Any that do not are redelivered.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> std::io::Result<()> {
        let (clock, waits) = (self.engine.clock.clone(), self.engine.waits.clone());
        let stopping = waits.clone();
        let server = axum::serve(listener, routes::router(Arc::new(self)))
            .with_graceful_shutdown(async move { stopping.stop.cancelled().await });
        let mut server = std::pin::pin!(server.into_future());
        tokio::select! {
            result = &mut server => return result,
            () = stop => waits.stop.cancel(),
        };
        within(&*clock, clock.now() + DRAIN_LIMIT, server).await.unwrap_or(Ok(()))
    }
}
