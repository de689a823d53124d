//! An HTTP server on loopback that can misbehave in ways that a framework would not allow.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

#[derive(Clone, Debug)]
pub(super) struct Seen {
    pub(super) method: String,
    pub(super) target: String,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) body: Value,
    pub(super) connection: usize,
}

pub(super) enum Reply {
    Whole(Vec<u8>),
    ThenClose(&'static str),
    /// Says no more until the client hangs up.
    ThenHang(&'static str),
}

pub(super) fn reply(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n{headers}\r\n", body.as_ref().len());
    Reply::Whole([head.as_bytes(), body.as_ref()].concat())
}

#[derive(Default)]
struct Record {
    seen: Vec<Seen>,
    connections: usize,
    hang_ups: usize,
}

pub(super) struct Mock {
    pub(super) address: SocketAddr,
    record: Arc<Mutex<Record>>,
    task: JoinHandle<()>,
}

type Answer = dyn Fn(&Seen) -> Reply + Send + Sync;

impl Mock {
    pub(super) async fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, record) = (listener.local_addr().unwrap(), Arc::<Mutex<Record>>::default());
        let (answer, shared): (Arc<Answer>, _) = (Arc::new(answer), record.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                shared.lock().connections += 1;
                connections.spawn(serve(stream, connections.len(), answer.clone(), shared.clone()));
            }
        });
        Self { address, record, task }
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.record.lock().seen.clone()
    }

    pub(super) fn connections(&self) -> usize {
        self.record.lock().connections
    }

    pub(super) fn hang_ups(&self) -> usize {
        self.record.lock().hang_ups
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// An address that refuses connections, and that nothing else can take while the socket is held.
pub(super) fn refusing() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/", socket.local_addr().unwrap());
    (socket, url)
}

async fn serve(stream: TcpStream, connection: usize, answer: Arc<Answer>, record: Arc<Mutex<Record>>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).await.ok().filter(|read| *read > 0)?;
        }
        let mut words = head.split(' ').map(str::to_owned);
        let headers: BTreeMap<String, String> =
            head.lines().filter_map(|line| line.split_once(": ")).map(|(n, v)| (n.into(), v.into())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).await.ok()?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let seen = Seen { method: words.next()?, target: words.next()?, headers, body, connection };
        record.lock().seen.push(seen.clone());
        match answer(&seen) {
            Reply::Whole(bytes) => stream.write_all(&bytes).await.ok()?,
            Reply::ThenClose(start) => return stream.write_all(start.as_bytes()).await.ok(),
            Reply::ThenHang(start) => {
                stream.write_all(start.as_bytes()).await.ok()?;
                let _ = stream.read_u8().await;
                record.lock().hang_ups += 1;
                return None;
            }
        }
    }
}
