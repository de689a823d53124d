//! `backup` and `restore`.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};
use wardroom_raft::BackupInfo;

use super::Output;
use super::client::Client;
use super::output::{local_time, warn};

#[derive(Args)]
pub(super) struct Backup {
    /// The file to write; an earlier backup of the same cluster is replaced once the new one is whole
    file: PathBuf,
    /// Read this stopped node's data folder instead, which needs no quorum
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Restore {
    /// A file that `wardroom backup` wrote
    file: PathBuf,
    /// The new node's data folder, which must hold no node
    #[arg(long, env = "WARDROOM_DATA", value_name = "DIR")]
    data: PathBuf,
}

fn describe(file: &Path, info: &BackupInfo) -> Value {
    let taken = i64::try_from(info.taken.0).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    json!({ "file": file.to_string_lossy(), "cluster": format!("{:016x}", info.cluster), "taken_at": taken })
}

impl Backup {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let (earlier, shown) = (self.earlier()?, self.file.display());
        let folder = self.file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let unwritable = || format!("cannot write {shown}");
        // A temporary file has mode 0600, which suits what people have said and been told.
        let mut draft = tempfile::Builder::new().prefix(".backup-").tempfile_in(folder).with_context(unwritable)?;
        let download = async {
            if let Some(data) = &self.data {
                wardroom_raft::back_up_folder(data, &mut draft)?;
                warn("this holds what that one node had. Writes that never reached it are not in it.");
                return Ok(());
            }
            let client = Client::from_env()?;
            let mut response = client.send(client.request(Method::GET, &["cluster", "backup"])).await?;
            while let Some(bytes) = response.chunk().await.context("the backup was cut off, and nothing was saved")? {
                draft.write_all(&bytes).with_context(unwritable)?;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            downloaded = download => downloaded?,
            _ = tokio::signal::ctrl_c() => bail!("stopped, and nothing was saved"),
        }
        let bytes = draft.as_file().sync_all().and_then(|()| draft.stream_position()).with_context(unwritable)?;
        let info = draft.reopen().and_then(|file| wardroom_raft::check_backup(BufReader::new(file)));
        let info = info.context("what the node gave is not a whole backup")?;
        // A node that was wiped or misaddressed must not cost the last good backup.
        ensure!(
            earlier.is_none_or(|earlier| earlier.cluster == info.cluster),
            "{shown} is a backup of another cluster, so it is kept; move it away, or name another file"
        );
        let mut saved = describe(&self.file, &info);
        draft.persist(&self.file).with_context(unwritable)?;
        if cfg!(unix) {
            File::open(folder).and_then(|folder| folder.sync_all()).with_context(unwritable)?;
        }
        saved["bytes"] = bytes.into();
        out.show(&saved, || format!("Saved {shown} ({}), and read it back whole.", indicatif::DecimalBytes(bytes)));
        Ok(())
    }

    /// The backup that this one would replace. Anything else but an empty file is refused.
    fn earlier(&self) -> anyhow::Result<Option<BackupInfo>> {
        let shown = self.file.display();
        ensure!(self.file != Path::new("-"), "a backup is checked by reading it back, so name a file");
        match self.file.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(found) if found.is_file() && found.len() == 0 => return Ok(None),
            found => ensure!(found?.is_file(), "{shown} is not a file; name one, such as wardroom.backup"),
        }
        let file = File::open(&self.file).with_context(|| format!("cannot read {shown}"))?;
        wardroom_raft::backup_info(file)
            .map_err(|cause| {
                anyhow::anyhow!("{shown} is not a backup that this can replace ({cause}); name another file")
            })
            .map(Some)
    }
}

impl Restore {
    pub(super) fn run(self, out: Output) -> anyhow::Result<()> {
        let shown = self.file.display();
        ensure!(!self.file.is_dir(), "{shown} is a folder; `wardroom backup FILE --data {shown}` makes a backup of it");
        let file = File::open(&self.file).with_context(|| format!("cannot read {shown}"))?;
        let mut restored = describe(&self.file, &wardroom_raft::restore(BufReader::new(file), &self.data)?);
        restored["data"] = self.data.to_string_lossy().into();
        warn(&format!(
            "all that happened after {} is lost. Keys revoked since then work again, so revoke them anew; likewise \
             for what was cancelled or deleted. Unfinished tasks ask a person before each `once` call. Keep \
             the old cluster's nodes stopped, or both clusters will do the same work.",
            local_time(&restored, "taken_at"),
        ));
        out.show(&restored, || {
            format!("Restored as a new cluster of one. Start it with `wardroom up --data {}`.", self.data.display())
        });
        Ok(())
    }
}
