//! Child processes that cannot outlive the sandbox.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::Instant;

/// Runs the program and kills it when standard input closes. That happens however the sandbox
/// ends, `kill -9` included, so no stale server holds etcd's lock at the next start.
const SUPERVISOR: &str = r#"
exec 3<&0
"$@" </dev/null 3<&- &
program=$!
{ read -r _ <&3; kill -KILL "$program"; } &
guard=$!
wait "$program"
kill "$guard" 2>/dev/null
wait
"#;
const START_LIMIT: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(100);

pub struct Process {
    name: String,
    log: PathBuf,
    supervisor: Child,
    lifeline: Option<ChildStdin>,
}

impl Process {
    /// Runs `program` in `dir`, where its log goes too. `arguments` are separated by white space.
    pub fn spawn(program: &Path, dir: &Path, arguments: &str) -> anyhow::Result<Self> {
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let log = dir.join(format!("{name}.log"));
        let output = File::create(&log)?;
        let mut supervisor = Command::new("/bin/sh")
            .args(["-c", SUPERVISOR, "sh"])
            .arg(program)
            .args(arguments.split_whitespace())
            .current_dir(dir)
            // No proxy, credentials or ETCD_* settings. The one trusted root is the cluster's CA,
            // which stands in for the `caBundle` that an operator would write into its CRDs.
            .env_clear()
            .env("SSL_CERT_FILE", "ca.crt")
            .stdin(Stdio::piped())
            .stdout(output.try_clone()?)
            .stderr(output)
            // Ctrl-C is for the sandbox, which then stops its children in order.
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name, log, lifeline: supervisor.stdin.take(), supervisor })
    }

    /// Waits until a request made by `probe` succeeds.
    pub async fn wait_for(
        &mut self,
        probe: impl Fn() -> reqwest::RequestBuilder,
    ) -> anyhow::Result<()> {
        let deadline = Instant::now() + START_LIMIT;
        while !probe()
            .timeout(Duration::from_secs(5))
            .send()
            .await
            .is_ok_and(|answer| answer.status().is_success())
        {
            let outcome = match self.supervisor.try_wait()? {
                Some(_) => "stopped",
                None if Instant::now() > deadline => "did not become ready",
                None => {
                    tokio::time::sleep(POLL).await;
                    continue;
                }
            };
            let log = fs::read_to_string(&self.log).unwrap_or_default();
            bail!(
                "{} {outcome}; {} ends: {}",
                self.name,
                self.log.display(),
                log.trim_end().lines().last().unwrap_or_default()
            );
        }
        Ok(())
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.supervisor.try_wait(), Ok(None))
    }

    pub async fn stop(mut self) {
        drop(self.lifeline);
        if let Err(error) = self.supervisor.wait().await {
            tracing::warn!(%error, program = self.name, "cannot wait for a child process");
        }
    }
}

/// Ports that were free a moment ago, for programs that cannot pick their own and say which.
pub fn free_ports<const N: usize>() -> std::io::Result<[u16; N]> {
    let mut held = Vec::new();
    let mut ports = [0; N];
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}
