//! A pod's log and its ports.

use futures::stream::{self, BoxStream};
use futures::{AsyncBufReadExt, AsyncReadExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, LogParams};
use tokio::net::TcpStream;

use super::{Fault, FaultClass, Kube};
use crate::clock::Time;

/// A longer line comes in pieces.
const LONGEST_LINE: u64 = 64 << 10;

pub struct LogRequest<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    pub container: &'a str,
    pub follow: bool,
    /// It is rounded down to a second.
    pub since: Option<Time>,
}

fn broken(error: impl std::error::Error) -> Fault {
    Fault::caused_by(FaultClass::Transient, &error)
}

impl Kube {
    /// Each line starts with its time.
    pub async fn log(
        &self,
        request: LogRequest<'_>,
    ) -> Result<BoxStream<'static, Result<String, Fault>>, Fault> {
        let params = LogParams {
            container: Some(request.container.to_owned()),
            follow: request.follow,
            since_time: request
                .since
                .and_then(|since| format!("{}", since.format("%FT%TZ")).parse().ok()),
            timestamps: true,
            ..LogParams::default()
        };
        let pods = Api::<Pod>::namespaced(self.client.clone(), request.namespace);
        let reader = Box::pin(pods.log_stream(request.pod, &params).await?);
        let lines = stream::try_unfold(reader, |mut reader| async move {
            let mut line = Vec::new();
            (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line).await.map_err(broken)?;
            Ok((!line.is_empty()).then(|| (String::from_utf8_lossy(&line).into_owned(), reader)))
        });
        Ok(lines.boxed())
    }

    /// Joins `caller` to a port of the pod, until either side is done.
    pub async fn forward(
        &self,
        namespace: &str,
        pod: &str,
        port: u16,
        mut caller: TcpStream,
    ) -> Result<(), Fault> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), namespace);
        let mut forwarder = pods.portforward(pod, &[port]).await?;
        if let Some(mut upstream) = forwarder.take_stream(port) {
            // Browsers drop connections all the time, which is no failure.
            tokio::io::copy_bidirectional(&mut caller, &mut upstream).await.ok();
        }
        let complaint = forwarder.take_error(port).and_then(futures::FutureExt::now_or_never);
        forwarder.abort();
        complaint.flatten().map_or(Ok(()), |cause| Err(Fault::new(FaultClass::Transient, cause)))
    }
}
