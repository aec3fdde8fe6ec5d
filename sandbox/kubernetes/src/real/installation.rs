//! The programs on `PATH`, and the etcd that all clusters share.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use tokio::sync::Mutex;

use super::process::{Process, free_ports};
use super::{Controller, Programs};

pub struct Installation {
    pub apiserver: PathBuf,
    pub controller_manager: PathBuf,
    pub scheduler: PathBuf,
    pub controllers: Programs,
    etcd: PathBuf,
    dir: PathBuf,
    /// With its URL. Started for the first cluster that needs it.
    running: Mutex<Option<(Process, String)>>,
}

impl Installation {
    /// The real controllers need their own bundles and CRDs.
    pub fn find(dir: &Path, has_upstream: bool) -> anyhow::Result<Self> {
        let mut missing = Vec::new();
        let [etcd, apiserver, controller_manager, scheduler] =
            ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"].map(|name| {
                on_path(name).unwrap_or_else(|| {
                    missing.push(name);
                    PathBuf::new()
                })
            });
        ensure!(
            missing.is_empty(),
            "a real control plane needs programs that are not on PATH: {}. Install them with \
             `micromamba create -p DIR -c conda-forge kubernetes-server etcd` and add DIR/bin to PATH, or use the embedded API",
            missing.join(", ")
        );
        let controllers = Controller::ALL.into_iter().filter(|_| has_upstream);
        Ok(Self {
            controllers: controllers
                .filter_map(|controller| Some((controller, on_path(&controller.program())?)))
                .collect(),
            apiserver,
            controller_manager,
            scheduler,
            etcd,
            dir: dir.to_owned(),
            running: Mutex::default(),
        })
    }

    pub async fn etcd_url(&self) -> anyhow::Result<String> {
        let mut running = self.running.lock().await;
        if let Some((_, url)) = &*running {
            return Ok(url.clone());
        }
        let [url, peer] = free_ports()?.map(|port| format!("http://127.0.0.1:{port}"));
        let arguments = format!(
            "--data-dir=etcd --listen-client-urls={url} --advertise-client-urls={url} --listen-peer-urls={peer}
             --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        );
        let mut process = Process::spawn(&self.etcd, &self.dir, &arguments)?;
        let http = plain_client()?;
        process.wait_for(|| http.get(format!("{url}/health"))).await?;
        *running = Some((process, url.clone()));
        Ok(url)
    }

    /// Where a cluster's keys are in etcd.
    pub fn prefix(id: &str) -> String {
        format!("/{}", id.replace(|c: char| c == '/' || c.is_whitespace(), "_"))
    }

    pub async fn forget(&self, id: &str) -> anyhow::Result<()> {
        // '0' is the character after '/'.
        let [key, range_end] =
            ['/', '0'].map(|last| STANDARD.encode(format!("{}{last}", Self::prefix(id))));
        let request = plain_client()?.post(format!("{}/v3/kv/deleterange", self.etcd_url().await?));
        request
            .json(&json!({"key": key, "range_end": range_end}))
            .send()
            .await?
            .error_for_status()?;
        Ok(())
    }

    pub async fn stop(&self) {
        if let Some((process, _)) = self.running.lock().await.take() {
            process.stop().await;
        }
    }
}

fn plain_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(30))
        .build()
}

fn on_path(name: &str) -> Option<PathBuf> {
    let runnable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let found = std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|dir| dir.join(name))
        .find(runnable)?;
    std::path::absolute(found).ok()
}
