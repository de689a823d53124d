use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, Response};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::Release;
use super::download::{Pin, disk};
use crate::{ModelError, ModelStore, Weights};

/// What the server does with one request. After its script, it serves honestly.
#[derive(Clone, Copy)]
enum Act {
    Serve,
    IgnoreRange,
    MisplaceRange,
    Status(u16),
    EndAfter(usize),
    StallAfter(usize),
    Other(usize),
}

fn content() -> Vec<u8> {
    (0..5000_u32).map(|n| (n % 251) as u8).collect()
}

struct Hub {
    home: TempDir,
    endpoint: String,
    /// Where each request asked to start.
    starts: Arc<Mutex<Vec<usize>>>,
}

impl Hub {
    async fn new(script: &[Act]) -> Hub {
        let script = Arc::new(Mutex::new(VecDeque::from(script.to_vec())));
        let starts = Arc::new(Mutex::new(Vec::new()));
        let seen = starts.clone();
        let serve = move |headers: HeaderMap| async move {
            let range = headers.get("range").map(|range| range.to_str().unwrap());
            let start = range.map_or(0, |range| range["bytes=".len()..].trim_end_matches('-').parse().unwrap());
            seen.lock().push(start);
            let from = |start: usize| match start {
                0 => Response::builder(),
                _ => Response::builder().status(206).header("content-range", format!("bytes {start}-4999/5000")),
            };
            let some = |count| stream::iter([Ok::<_, std::io::Error>(content()[start..][..count].to_vec())]);
            let act = script.lock().pop_front().unwrap_or(Act::Serve);
            match act {
                Act::Serve => from(start).body(Body::from(content()[start..].to_vec())),
                Act::IgnoreRange => from(0).body(content().into()),
                Act::MisplaceRange => from(7).body(content()[7..].to_vec().into()),
                Act::Status(status) => from(0).status(status).body(Body::empty()),
                Act::EndAfter(count) => from(start).body(Body::from_stream(some(count))),
                Act::StallAfter(count) => from(start).body(Body::from_stream(some(count).chain(stream::pending()))),
                Act::Other(size) => from(0).body(vec![1; size].into()),
            }
            .unwrap()
        };
        let app = axum::Router::new().route("/acme/tiny/resolve/c0ffee/weights.bin", axum::routing::get(serve));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(async move { axum::serve(listener, app).await });
        Hub { home: TempDir::new().unwrap(), endpoint, starts }
    }

    fn store(&self, folder: Option<PathBuf>, settings: &[(&str, &str)]) -> ModelStore {
        let endpoint = [("HF_ENDPOINT", self.endpoint.as_str())];
        let variable = |name: &str| settings.iter().chain(&endpoint).find(|s| s.0 == name).map(|s| s.1.into());
        let mut store = ModelStore::with_environment(folder, Some(self.home.path().into()), variable);
        store.patience.pause = Duration::from_millis(1);
        store
    }

    fn file(&self) -> PathBuf {
        self.home.path().join(".cache/huggingface/hub/models--acme--tiny/snapshots/c0ffee/weights.bin")
    }

    fn leave(&self, name: &str, bytes: &[u8]) {
        std::fs::create_dir_all(self.file().parent().unwrap()).unwrap();
        std::fs::write(self.file().with_file_name(name), bytes).unwrap();
    }

    async fn pull(&self) -> Result<PathBuf, ModelError> {
        provide(&self.store(None, &[]), true).await
    }

    /// Pulls, checks the file, and returns where each request started.
    async fn pulled(&self) -> Vec<usize> {
        assert_eq!(self.pull().await.unwrap().join("weights.bin"), self.file());
        assert_eq!(std::fs::read(self.file()).unwrap(), content());
        assert!(!self.file().with_added_extension("part").exists());
        self.starts.lock().clone()
    }
}

async fn provide(store: &ModelStore, asked: bool) -> Result<PathBuf, ModelError> {
    let sha256 = data_encoding::HEXLOWER.encode(&Sha256::digest(content()));
    let files = [Pin { name: "weights.bin", size: 5000, sha256: &sha256 }];
    store.provide(&Release { owner: "acme", name: "tiny", commit: "c0ffee", files: &files }, asked).await
}

#[track_caller]
fn lasting(result: Result<PathBuf, ModelError>) -> String {
    let Err(ModelError::Permanent(why)) = result else { panic!("{result:?}") };
    why
}

#[tokio::test]
async fn a_file_is_fetched_once_into_the_standard_cache() {
    let hub = Hub::new(&[]).await;
    assert_eq!(hub.pulled().await, [0]);
    assert_eq!(hub.pulled().await, [0]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_left_by_another_client_is_reused() {
    let hub = Hub::new(&[]).await;
    hub.leave("blob", &content());
    std::os::unix::fs::symlink("blob", hub.file()).unwrap();
    assert_eq!(hub.pulled().await, [0; 0]);
}

#[tokio::test]
async fn a_download_that_keeps_advancing_is_resumed_to_its_end() {
    let hub = Hub::new(&[Act::EndAfter(800); 6]).await;
    assert_eq!(hub.pulled().await, [0, 800, 1600, 2400, 3200, 4000, 4800]);
}

#[tokio::test]
async fn a_stalled_download_is_tried_again() {
    let hub = Hub::new(&[Act::StallAfter(1000)]).await;
    provide(&hub.store(None, &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]), true).await.unwrap();
    assert!(hub.pulled().await.len() > 1);
}

#[tokio::test]
async fn a_server_that_cannot_resume_still_gives_the_right_file() {
    for (act, starts) in
        [(Act::IgnoreRange, &[1200][..]), (Act::MisplaceRange, &[1200, 0]), (Act::Status(416), &[1200, 0])]
    {
        let hub = Hub::new(&[act]).await;
        hub.leave("weights.bin.part", &content()[..1200]);
        assert_eq!(hub.pulled().await, starts);
    }
}

#[tokio::test]
async fn damaged_files_and_parts_are_fetched_again() {
    for (name, size, starts) in [
        ("weights.bin.part", 1200, &[1200, 0][..]),
        ("weights.bin.part", 5000, &[0]),
        ("weights.bin.part", 6000, &[0]),
        ("weights.bin", 5000, &[0]),
    ] {
        let hub = Hub::new(&[]).await;
        hub.leave(name, &vec![9; size]);
        assert_eq!(hub.pulled().await, starts);
    }
}

#[tokio::test]
async fn wrong_bytes_never_take_the_files_name() {
    for size in [10, 5000, 9000] {
        let hub = Hub::new(&[Act::Other(size)]).await;
        assert!(lasting(hub.pull().await).contains("checksum"));
        assert!(!hub.file().exists());
    }
}

#[tokio::test]
async fn a_missing_file_is_reported_without_a_retry() {
    let hub = Hub::new(&[Act::Status(404)]).await;
    assert!(lasting(hub.pull().await).contains("404 Not Found"));
    assert_eq!(hub.starts.lock().len(), 1);
}

#[tokio::test]
async fn a_failing_server_is_tried_four_times() {
    let hub = Hub::new(&[Act::Status(503); 9]).await;
    let error = hub.pull().await.unwrap_err();
    assert!(matches!(&error, ModelError::Transient { reason, .. } if reason.contains("503")), "{error}");
    assert_eq!(hub.starts.lock().len(), 4);
}

#[tokio::test]
async fn an_unreachable_mirror_is_named_without_its_password() {
    let hub = Hub::new(&[]).await;
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = deaf.local_addr().unwrap().to_string();
    let store = hub.store(None, &[("HF_ENDPOINT", &format!("http://ada:secret@{address}"))]);
    let why = provide(&store, true).await.unwrap_err().to_string();
    assert!(why.contains("unreachable") && why.contains(&address) && !why.contains("secret"), "{why}");
    assert!(lasting(provide(&hub.store(None, &[("HF_ENDPOINT", "no address")]), true).await).contains("https://"));
}

#[tokio::test]
async fn two_pulls_at_once_download_once() {
    let hub = Hub::new(&[]).await;
    assert_eq!(tokio::join!(hub.pulled(), hub.pulled()), (vec![0], vec![0]));
}

#[tokio::test]
async fn an_offline_folder_is_filled_only_by_a_pull() {
    let hub = Hub::new(&[]).await;
    let store = hub.store(Some(hub.home.path().join("site")), &[]);
    let why = lasting(provide(&store, false).await);
    assert!(why.contains("is missing") && why.contains("wardroom model pull --model-dir"), "{why}");
    assert_eq!(provide(&store, true).await.unwrap(), hub.home.path().join("site/tiny"));
    let folder = provide(&store, false).await.unwrap();
    std::fs::write(folder.join("weights.bin"), [0; 5000]).unwrap();
    assert!(lasting(provide(&store, false).await).contains("is damaged"));
    assert_eq!(hub.starts.lock().len(), 1);
}

#[tokio::test]
async fn the_hubs_offline_setting_forbids_downloads() {
    let hub = Hub::new(&[]).await;
    let store = hub.store(None, &[("HF_HUB_OFFLINE", "True")]);
    assert!(lasting(provide(&store, true).await).contains("HF_HUB_OFFLINE"));
    assert!(hub.starts.lock().is_empty() && !store.has(Weights::Chat));
}

#[tokio::test]
async fn the_most_specific_cache_setting_wins() {
    let hub = Hub::new(&[]).await;
    let settings = [("HF_HUB_CACHE", "~/a"), ("HF_HOME", "~/b"), ("XDG_CACHE_HOME", "~/c"), ("HF_HOME", "")];
    for (first, cache) in ["a", "b/hub", "c/huggingface/hub", ".cache/huggingface/hub"].into_iter().enumerate() {
        let folder = provide(&hub.store(None, &settings[first..]), true).await.unwrap();
        assert_eq!(folder, hub.home.path().join(cache).join("models--acme--tiny/snapshots/c0ffee"));
    }
}

#[tokio::test]
async fn a_folder_that_cannot_be_written_is_named() {
    let hub = Hub::new(&[]).await;
    std::fs::write(hub.home.path().join("taken"), "").unwrap();
    let why = lasting(provide(&hub.store(Some(hub.home.path().join("taken")), &[]), true).await);
    assert!(why.contains("cannot write") && why.contains("taken"), "{why}");
    let full = disk("write", Path::new("x"), &std::io::ErrorKind::StorageFull.into());
    assert!(full.to_string().contains("the disk is full"));
}
