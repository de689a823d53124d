//! A server that answers from a script. It works on raw sockets so that it can break HTTP, and see a client leave.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::{Completion, Message, Model, ModelError, Request, ServerSettings, ToolSpec};

#[derive(Clone)]
pub(crate) struct Answer {
    bytes: String,
    then: Then,
}

#[derive(Clone, Copy)]
pub(crate) enum Then {
    /// Ends the body properly.
    End,
    /// Closes the connection in the middle of the body.
    Drop,
    /// Says nothing more until the client leaves.
    Hang,
    /// Sends comments until the client leaves.
    Trickle,
}

impl Answer {
    pub(crate) fn new(status: u16, headers: &[&str], body: &str) -> Self {
        let headers: String = headers.iter().flat_map(|header| [header, "\r\n"]).collect();
        let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ntransfer-encoding: chunked\r\n{headers}\r\n");
        let body = if body.is_empty() { String::new() } else { format!("{:x}\r\n{body}\r\n", body.len()) };
        Self { bytes: head + &body, then: Then::End }
    }

    pub(crate) fn ok(body: &str) -> Self {
        Self::new(200, &[], body)
    }

    pub(crate) fn error(status: u16, headers: &[&str], message: &str) -> Self {
        Self::new(status, headers, &json!({"error": {"message": message}}).to_string())
    }

    pub(crate) fn nothing(then: Then) -> Self {
        Self { bytes: String::new(), then }
    }

    pub(crate) fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }
}

#[derive(Default)]
pub(crate) struct Seen {
    /// The request line and headers of each request.
    pub(crate) heads: Vec<String>,
    pub(crate) bodies: Vec<Value>,
    /// Connections that the client closed while the server held them open.
    pub(crate) abandoned: usize,
}

pub(crate) struct Server {
    pub(crate) address: String,
    pub(crate) seen: watch::Receiver<Seen>,
}

impl Server {
    /// Gives the answers in order, and then repeats the last.
    pub(crate) async fn start(script: impl Into<Vec<Answer>>) -> Self {
        let script = Arc::new(script.into());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (record, seen) = watch::channel(Seen::default());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(BufReader::new(socket), script.clone(), record.clone()));
            }
        });
        Self { address, seen }
    }

    pub(crate) fn settings(&self) -> ServerSettings {
        settings(&format!("http://{}/v1", self.address))
    }

    pub(crate) fn bodies(&self) -> Vec<Value> {
        self.seen.borrow().bodies.clone()
    }

    pub(crate) async fn until(&self, condition: impl FnMut(&Seen) -> bool) {
        let mut seen = self.seen.clone();
        timeout(Duration::from_secs(60), seen.wait_for(condition)).await.expect("it never happened").unwrap();
    }
}

async fn serve(mut socket: BufReader<TcpStream>, script: Arc<Vec<Answer>>, record: watch::Sender<Seen>) -> Option<()> {
    if socket.fill_buf().await.ok()?.first() != Some(&b'P') {
        // This is how a plain server meets a TLS handshake.
        socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.ok()?;
        return socket.read_to_end(&mut Vec::new()).await.ok().map(drop);
    }
    let mut head = String::new();
    while socket.read_line(&mut head).await.ok()? > 2 {}
    let mut body = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?];
    socket.read_exact(&mut body).await.ok()?;
    let answer = &script[record.borrow().bodies.len().min(script.len() - 1)];
    record.send_modify(|seen| {
        seen.heads.push(head);
        seen.bodies.push(serde_json::from_slice(&body).unwrap());
    });
    socket.write_all(answer.bytes.as_bytes()).await.ok()?;
    match answer.then {
        Then::End => return socket.write_all(b"0\r\n\r\n").await.ok(),
        Then::Drop => return None,
        Then::Hang => drop(socket.read_to_end(&mut Vec::new()).await),
        Then::Trickle => {
            while socket.write_all(b"3\r\n:\n\n\r\n").await.is_ok() {
                sleep(Duration::from_millis(5)).await;
            }
        }
    }
    record.send_modify(|seen| seen.abandoned += 1);
    Some(())
}

pub(crate) fn settings(base_url: &str) -> ServerSettings {
    let (base_url, model) = (base_url.to_owned(), "small".to_owned());
    ServerSettings { base_url, model, api_key: None, timeout: Duration::from_secs(60), concurrency: 4 }
}

pub(crate) fn question(stream: bool) -> Request {
    Request {
        system: "Be brief.".to_owned(),
        messages: vec![Message::User("When do you open?".to_owned())],
        max_tokens: 64,
        stream,
        ..Request::default()
    }
}

pub(crate) fn tool(name: &str) -> ToolSpec {
    ToolSpec { name: name.to_owned(), description: "A tool.".to_owned(), parameters: json!({"type": "object"}) }
}

/// Calls the model, and returns the pieces of text that it gave too.
pub(crate) async fn ask(model: &impl Model, request: &Request) -> (Result<Completion, ModelError>, Vec<String>) {
    let mut pieces = Vec::new();
    let result = model.complete(request, &mut |text| pieces.push(text.to_owned())).await;
    (result, pieces)
}
