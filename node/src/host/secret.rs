//! Secrets come from the environment, or from files that it names. They never enter the replicated state.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

pub(crate) const ROOT_KEY_VARIABLE: &str = "WARDROOM_ROOT_KEY";
const ROOT_KEY_FILE: &str = "root.key";
const METRICS_KEY_VARIABLE: &str = "WARDROOM_METRICS_KEY";
const KEY_CHARS_MIN: usize = 16;

/// The value of `NAME`, or the contents of the file that `NAME_FILE` names. An empty variable counts as unset.
pub(crate) fn from_env(name: &str) -> anyhow::Result<Option<String>> {
    let set = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    let value = match (set(name), set(&format!("{name}_FILE"))) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => bail!("{name} and {name}_FILE are both set; keep one"),
        (Some(value), None) => value.into_string().ok().with_context(|| format!("{name} is not valid UTF-8"))?,
        (None, Some(file)) => std::fs::read_to_string(&file)
            .with_context(|| format!("cannot read {}, which {name}_FILE names", file.display()))?,
    };
    ensure!(!value.trim().is_empty(), "the secret in {name} or {name}_FILE is blank");
    Ok(Some(value.trim().to_owned()))
}

/// The secrets that network files name.
pub(crate) struct NodeSecrets;

impl wardroom_tools::Secrets for NodeSecrets {
    fn get(&self, name: &str) -> Result<String, String> {
        let variable = format!("WARDROOM_SECRET_{name}");
        let secret = from_env(&variable).map_err(|error| format!("{error:#}"))?;
        secret.ok_or_else(|| {
            format!("this node lacks the secret {name}; start it with {variable} or {variable}_FILE set")
        })
    }
}

/// The root key that a node saved in its data folder, if it did.
pub(crate) fn saved_root_key(data: &Path) -> anyhow::Result<Option<String>> {
    let file = data.join(ROOT_KEY_FILE);
    match std::fs::read_to_string(&file) {
        Ok(key) => Ok(Some(key.trim().to_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// The operator's key.
pub(crate) struct RootKey {
    pub(crate) secret: String,
    /// Where it is saved; none if it came from the environment.
    pub(crate) file: Option<PathBuf>,
}

fn checked(key: String, whose: &str, source: impl std::fmt::Display) -> anyhow::Result<String> {
    ensure!(
        key.len() >= KEY_CHARS_MIN && key.bytes().all(|byte| byte.is_ascii_graphic()),
        "the {whose} key in {source} must be at least {KEY_CHARS_MIN} printable ASCII characters, with no spaces",
    );
    Ok(key)
}

/// The key that opens the metrics, and nothing else.
pub(super) fn metrics_key() -> anyhow::Result<Option<String>> {
    from_env(METRICS_KEY_VARIABLE)?.map(|key| checked(key, "metrics", METRICS_KEY_VARIABLE)).transpose()
}

impl RootKey {
    pub(crate) fn from_env() -> anyhow::Result<Option<Self>> {
        let secret = from_env(ROOT_KEY_VARIABLE)?.map(|key| checked(key, "root", ROOT_KEY_VARIABLE)).transpose()?;
        Ok(secret.map(|secret| Self { secret, file: None }))
    }

    /// Takes the key from the environment, else from the data folder, else makes one and saves it there.
    pub(crate) fn load(data: &Path) -> anyhow::Result<Self> {
        if let Some(key) = Self::from_env()? {
            return Ok(key);
        }
        let file = data.join(ROOT_KEY_FILE);
        let made = || make(&file).with_context(|| format!("cannot write {}", file.display()));
        let secret = checked(saved_root_key(data)?.map_or_else(made, Ok)?, "root", file.display())?;
        Ok(Self { secret, file: Some(file) })
    }
}

fn make(file: &Path) -> std::io::Result<String> {
    let secret = format!("wr_root_{}", data_encoding::BASE32_DNSSEC.encode(&wardroom_raft::random::<30>()));
    // A temporary file has mode 0600 from the start, and the rename makes it appear whole.
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
    writeln!(draft, "{secret}")?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(secret)
}
