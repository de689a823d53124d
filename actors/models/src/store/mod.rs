//! Where the models' files live, and which files they are.
//!
//! Every file is pinned by commit and checksum, and is checked before each load: a model never runs on other bytes.

mod download;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::download::{Patience, Pin};
use crate::ModelError;

/// One of the two embedded models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// The language model.
    Chat,
    /// The embedding model.
    Embedding,
}

pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TENSORS: &str = "model.safetensors";

/// A model's files at one commit.
struct Release<'a> {
    owner: &'a str,
    name: &'a str,
    commit: &'a str,
    files: &'a [Pin<'a>],
}

const CHAT: Release = Release {
    owner: "HuggingFaceTB",
    name: crate::EMBEDDED_CHAT_MODEL,
    commit: "a10cc1512eabd3dde888204e902eca88bddb4951",
    files: &[
        Pin {
            name: TOKENIZER,
            size: 2_104_556,
            sha256: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        },
        Pin {
            name: TENSORS,
            size: 723_674_912,
            sha256: "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e",
        },
    ],
};

const EMBEDDING: Release = Release {
    owner: "sentence-transformers",
    name: "paraphrase-multilingual-MiniLM-L12-v2",
    commit: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    files: &[
        Pin {
            name: TOKENIZER,
            size: 9_081_518,
            sha256: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
        },
        Pin {
            name: TENSORS,
            size: 470_641_600,
            sha256: "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        },
    ],
};

impl Weights {
    fn release(self) -> &'static Release<'static> {
        match self {
            Weights::Chat => &CHAT,
            Weights::Embedding => &EMBEDDING,
        }
    }
}

impl fmt::Display for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.release().name)
    }
}

/// The place on disk that holds the embedded models.
#[derive(Clone, Debug)]
pub struct ModelStore {
    folder: Option<PathBuf>,
    cache: Option<PathBuf>,
    endpoint: String,
    offline: bool,
    patience: Patience,
}

impl ModelStore {
    /// Uses `folder` if given, and then only [`ModelStore::pull`] ever downloads. Otherwise uses the Hugging Face
    /// cache, which the first of `HF_HUB_CACHE`, `HF_HOME`, `XDG_CACHE_HOME` and the home folder locates.
    ///
    /// `HF_ENDPOINT` names a mirror, `HF_HUB_OFFLINE` forbids downloads, and `HF_HUB_DOWNLOAD_TIMEOUT` is the
    /// seconds to wait for a silent server.
    pub fn new(folder: Option<PathBuf>) -> ModelStore {
        ModelStore::with_environment(folder, std::env::home_dir(), |name| std::env::var_os(name))
    }

    fn with_environment(
        folder: Option<PathBuf>,
        home: Option<PathBuf>,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> ModelStore {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let text = |name| variable(name).map(|value| value.to_string_lossy().trim().to_owned());
        // Hugging Face's own clients expand a tilde, so the same setting must mean the same folder here.
        let path = |name| {
            variable(name).map(PathBuf::from).map(|path| match (path.strip_prefix("~"), &home) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => path,
            })
        };
        let cache = path("HF_HUB_CACHE")
            .or_else(|| Some(path("HF_HOME")?.join("hub")))
            .or_else(|| Some(path("XDG_CACHE_HOME")?.join("huggingface/hub")))
            .or_else(|| Some(home.as_ref()?.join(".cache/huggingface/hub")));
        let endpoint = text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        let offline = text("HF_HUB_OFFLINE").is_some_and(|v| matches!(&*v.to_lowercase(), "1" | "on" | "yes" | "true"));
        let endpoint = endpoint.trim_end_matches('/').to_owned();
        let mut patience = Patience::default();
        if let Some(seconds @ 1..) = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse::<u32>().ok()) {
            patience.stall = Duration::from_secs(seconds.into());
        }
        ModelStore { folder, cache, endpoint, offline, patience }
    }

    /// Fails in a build that cannot run these models.
    pub fn check_built() -> Result<(), ModelError> {
        if cfg!(feature = "embedded") { Ok(()) } else { Err(not_built()) }
    }

    /// Makes the model's files present and verified, downloading those that are not, and returns their folder.
    ///
    /// Progress is a bar on standard error if that is a terminal, and a log line otherwise.
    pub async fn pull(&self, weights: Weights) -> Result<PathBuf, ModelError> {
        Self::check_built()?;
        self.provide(weights.release(), true).await
    }

    /// Whether the model's files are present at their full size. Their checksums are checked when they are loaded.
    pub fn has(&self, weights: Weights) -> bool {
        let release = weights.release();
        self.place(release).is_ok_and(|place| release.files.iter().all(|pin| pin.fits(&place.join(pin.name))))
    }

    /// Whether a model that is missing is downloaded when it is needed.
    pub fn downloads_unasked(&self) -> bool {
        self.folder.is_none() && !self.offline
    }

    /// The verified files for a model that is about to load.
    #[cfg(feature = "embedded")]
    pub(crate) async fn open(&self, weights: Weights) -> Result<PathBuf, ModelError> {
        self.provide(weights.release(), false).await
    }

    async fn provide(&self, release: &Release<'_>, asked: bool) -> Result<PathBuf, ModelError> {
        let Release { owner, name, commit, files } = release;
        let place = self.place(release)?;
        for pin in *files {
            let path = place.join(pin.name);
            if pin.matches(&path).await? {
                continue;
            }
            if let Some(remedy) = self.why_not_download(asked) {
                return Err(ModelError::Permanent(format!("{} is {}: {remedy}", path.display(), fault(&path))));
            }
            let url = format!("{}/{owner}/{name}/resolve/{commit}/{}", self.endpoint, pin.name);
            download::fetch(&url, &path, pin, name, self.patience).await?;
        }
        Ok(place)
    }

    fn why_not_download(&self, asked: bool) -> Option<String> {
        match &self.folder {
            Some(folder) if !asked => Some(format!(
                "run `wardroom model pull --model-dir {}` on a connected machine, and copy that folder here",
                folder.display()
            )),
            _ if self.offline => Some("HF_HUB_OFFLINE forbids downloading it; unset that, or use --model-dir".into()),
            _ => None,
        }
    }

    fn place(&self, Release { owner, name, commit, .. }: &Release) -> Result<PathBuf, ModelError> {
        match (&self.folder, &self.cache) {
            (Some(folder), _) => Ok(folder.join(name)),
            (None, Some(cache)) => Ok(cache.join(format!("models--{owner}--{name}")).join("snapshots").join(commit)),
            (None, None) => Err(ModelError::Permanent(
                "there is no home folder to keep the embedded models in: set HF_HOME, or use --model-dir".into(),
            )),
        }
    }
}

pub(crate) fn not_built() -> ModelError {
    let remedy = "give the network a server under `models`, and set `embeddings` to `none` or to a server";
    ModelError::Permanent(format!("this build has no embedded models; {remedy}"))
}

fn fault(path: &Path) -> &'static str {
    if path.exists() { "damaged (its checksum is wrong)" } else { "missing" }
}
