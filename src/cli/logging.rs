//! The service logs as Cloud Logging expects. A command logs only when KEELWAY_LOG asks.

use std::io::{self, Write};

use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, fmt, registry};

use crate::service::LogWriter;
use crate::spec::printable::{escape, one_line};

pub fn start(is_service: bool) {
    let default = if is_service { "keelway=info" } else { "off" };
    let filter = EnvFilter::try_from_env("KEELWAY_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let structured = is_service.then(|| {
        tracing_stackdriver::layer().with_source_location(false).with_writer(|| LogWriter)
    });
    let plain = (!is_service).then(|| fmt::layer().with_ansi(false).with_writer(|| PlainWriter));
    registry().with(filter).with(structured).with(plain).init();
}

/// Each write is one whole entry, and becomes one line.
struct PlainWriter;

impl Write for PlainWriter {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let line = one_line(escape(String::from_utf8_lossy(entry).trim_end()));
        writeln!(io::stderr(), "{line}").map(|()| entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
