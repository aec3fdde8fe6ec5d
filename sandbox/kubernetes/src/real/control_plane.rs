//! Starting and stopping one cluster's programs.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rcgen::KeyPair;
use serde_json::json;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::client::Client;
use super::process::{Process, free_ports};
use super::{Installation, tunnel};
use crate::tls;
use crate::webhooks::Webhooks;

/// No node lifecycle controller: with no kubelet's heartbeat, it would evict everything.
const CONTROLLERS: &str = "clusterrole-aggregation,daemonset,deployment,endpoint,endpointslice,garbagecollector,job,namespace,\
    resourceclaim-controller,\
                           persistentvolume-binder,pv-protection,pvc-protection,replicaset,resourcequota,root-ca-cert-publisher,\
                           serviceaccount,statefulset,ttl-after-finished";

pub struct ControlPlane {
    processes: Vec<Process>,
    tunnel: JoinSet<()>,
}

impl ControlPlane {
    pub async fn start(
        installation: &Installation,
        dir: &Path,
        id: &str,
        webhooks: Arc<Webhooks>,
        wake: Arc<Notify>,
    ) -> anyhow::Result<(Self, Client)> {
        let etcd = installation.etcd_url().await?;
        let listener = tls::listen(0).await?;
        let [port] = free_ports()?;
        let (url, token) = (format!("https://127.0.0.1:{port}"), Uuid::new_v4().to_string());
        write_files(dir, &url, &token, listener.local_addr()?.port(), &webhooks)?;
        let client = Client::new(url, token, &webhooks.ca_pem, wake)?;
        let mut tunnel = JoinSet::new();
        tunnel.spawn(tunnel::serve(listener, tls::acceptor(&webhooks.identity)?, webhooks));

        // Nodes start ready, so nothing would lift the taint that TaintNodesByCondition adds.
        let arguments = format!(
            "--etcd-servers={etcd} --etcd-prefix={} --bind-address=127.0.0.1 --secure-port={port}
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=127.96.0.0/16
             --tls-cert-file=server.crt --tls-private-key-file=server.key --token-auth-file=tokens.csv --authorization-mode=RBAC
             --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=accounts.pub
             --service-account-signing-key-file=accounts.key --egress-selector-config-file=egress.json
             --enable-admission-plugins=ExtendedResourceToleration --disable-admission-plugins=TaintNodesByCondition
             --allow-privileged --enable-priority-and-fairness=false --profiling=false
             --feature-gates=SizeBasedListCostEstimate=false",
            Installation::prefix(id)
        );
        let mut apiserver = Process::spawn(&installation.apiserver, dir, &arguments)?;
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            apiserver.wait_for(|| client.request(http::Method::GET, path)).await?;
        }
        let common = "--kubeconfig=kubeconfig.json --leader-elect=false --secure-port=0";
        let controllers = format!(
            "{common} --controllers={CONTROLLERS} --root-ca-file=ca.crt --pvclaimbinder-sync-period=2s --kube-api-qps=200 --kube-api-burst=400"
        );
        let processes = vec![
            Process::spawn(&installation.scheduler, dir, common)?,
            Process::spawn(&installation.controller_manager, dir, &controllers)?,
            apiserver,
        ];
        Ok((Self { processes, tunnel }, client))
    }

    pub async fn stop(mut self) {
        for process in self.processes {
            process.stop().await;
        }
        self.tunnel.shutdown().await;
    }
}

fn write_files(
    dir: &Path,
    url: &str,
    token: &str,
    tunnel_port: u16,
    webhooks: &Webhooks,
) -> anyhow::Result<()> {
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": {"server": url, "certificate-authority": "ca.crt"}}],
        "users": [{"name": "sandbox", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
    });
    let tunnel = json!({"proxyProtocol": "HTTPConnect", "transport": {"tcp": {
        "url": format!("https://127.0.0.1:{tunnel_port}"),
        "tlsConfig": {"caBundle": "ca.crt", "clientCert": "server.crt", "clientKey": "server.key"},
    }}});
    // Webhooks with a URL go by `controlplane`, those with a Service by `cluster`.
    let egress = json!({
        "apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": tunnel}, {"name": "controlplane", "connection": tunnel}],
    });
    let accounts = KeyPair::generate()?;
    let files = [
        ("ca.crt", webhooks.ca_pem.clone()),
        ("server.crt", webhooks.identity.certificate.clone()),
        ("server.key", webhooks.identity.key.clone()),
        ("accounts.key", accounts.serialize_pem()),
        ("accounts.pub", accounts.public_key_pem()),
        ("tokens.csv", format!("{token},sandbox,sandbox,system:masters\n")),
        ("kubeconfig.json", kubeconfig.to_string()),
        ("egress.json", egress.to_string()),
    ];
    for (name, content) in files {
        fs::write(dir.join(name), content)?;
    }
    Ok(())
}
