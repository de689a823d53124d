//! The tool that does nothing: it returns its arguments, and counts its calls.

use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::cli::output::Output;
use crate::host::local;

const ANSWER_WITHIN: Duration = Duration::from_secs(2);
const ARGUMENTS_BYTES_MAX: usize = 4096;

static CALLS: AtomicU64 = AtomicU64::new(0);

/// Prints its URL, and serves. One that is `attached` cannot outlive whoever holds its standard input.
pub(super) async fn serve(address: SocketAddr, attached: bool) -> anyhow::Result<()> {
    let listener =
        tokio::net::TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    Output { json: false }.line(format_args!("http://{}/", listener.local_addr()?));
    let take_calls = async {
        loop {
            let (socket, _) = listener.accept().await?;
            socket.set_nodelay(true)?;
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(answer)));
        }
    };
    let abandoned = async { tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await };
    tokio::select! {
        failed = take_calls => failed,
        _ = abandoned, if attached => Ok(()),
    }
}

async fn answer(request: Request<Incoming>) -> Result<Response<Body>, axum::Error> {
    if request.method() != Method::POST {
        return Ok(Response::new(CALLS.load(Ordering::Relaxed).to_string().into()));
    }
    CALLS.fetch_add(1, Ordering::Relaxed);
    Ok(Response::new(axum::body::to_bytes(Body::new(request.into_body()), ARGUMENTS_BYTES_MAX).await?.into()))
}

/// A tool that is being served.
pub(super) struct Tool {
    pub(super) url: Url,
    http: reqwest::Client,
    _process: Option<Child>,
}

impl Tool {
    pub(super) fn at(url: Url) -> anyhow::Result<Self> {
        let http = wardroom_models::http_client().timeout(ANSWER_WITHIN);
        let http = if local::is_this_machine(&url) { http.no_proxy() } else { http };
        Ok(Self { url, http: http.build()?, _process: None })
    }

    /// Serves one in a process of its own, as a real tool would be.
    pub(super) async fn start() -> anyhow::Result<Self> {
        const FAILED: &str = "cannot start the tool";
        let mut command = Command::new(std::env::current_exe().context(FAILED)?);
        command.args(["bench", "tool", "--listen", "127.0.0.1:0", "--attached"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let url = BufReader::new(process.stdout.take().context(FAILED)?).lines().next_line().await?.context(FAILED)?;
        Ok(Self { _process: Some(process), ..Self::at(url.parse()?)? })
    }

    /// How many calls it has had, unless it is out of reach.
    pub(super) async fn calls(&self) -> Option<u64> {
        self.http.get(self.url.clone()).send().await.ok()?.text().await.ok()?.parse().ok()
    }
}
