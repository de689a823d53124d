//! The stock tools that list, read and write the files in one folder.
//!
//! Every path is opened relative to a handle on the folder, through `cap-std`, so no symbolic link leads out of it,
//! even one that is changed during the call. The folder is opened afresh each time, so it may appear late.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use cap_std::fs::{Dir, Metadata, OpenOptions};
use cap_tempfile::TempFile;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use wardroom_models::ToolSpec;
use wardroom_space::{Effect, ToolSettings};

use crate::guard::{Action, Guarded, describe, not_sent, timed_out, unknown};
use crate::text::{RESULT_BYTES_MAX, decode};
use crate::{Call, Tool, ToolError};

const LISTED_MAX: usize = 1000;
const PATH_BYTES_MAX: usize = 1024;

#[derive(Clone, Copy)]
enum Verb {
    List,
    Read,
    Write,
}

struct Files {
    folder: PathBuf,
    verb: Verb,
}

pub(crate) fn tools(
    entry: &str,
    settings: &ToolSettings,
    folder: &str,
    write: bool,
) -> Result<Vec<Arc<dyn Tool>>, String> {
    let tool = |verb, name, effect, description, properties: Value, required: &[&str]| {
        let parameters =
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        let spec =
            ToolSpec { name: format!("{entry}__{name}"), description: describe(settings, description), parameters };
        Guarded::tool(spec, settings, effect, Files { folder: folder.into(), verb })
    };
    let text = |description: &str| json!({"type": "string", "description": description});
    let (within, file) = (text("A folder's relative path; omit it for the top."), text("The file's relative path."));
    let mut tools = vec![
        tool(Verb::List, "list", Effect::Read, "Lists a folder's files.", json!({"path": within}), &[])?,
        tool(Verb::Read, "read", Effect::Read, "Reads a text file.", json!({"path": file}), &["path"])?,
    ];
    if write {
        let properties = json!({"path": file, "content": text("The file's whole text.")});
        let description = "Creates or replaces a text file.";
        tools.push(tool(Verb::Write, "write", Effect::Idempotent, description, properties, &["path", "content"])?);
    }
    Ok(tools)
}

fn argument<'a>(arguments: &'a Value, name: &str) -> &'a str {
    arguments[name].as_str().unwrap_or_default()
}

#[async_trait]
impl Action for Files {
    fn check(&self, arguments: &Value) -> Result<(), String> {
        let path = argument(arguments, "path");
        if path.len() > PATH_BYTES_MAX || path.chars().any(char::is_control) {
            return Err(format!("`path` must be at most {PATH_BYTES_MAX} bytes, with no control characters"));
        }
        if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err("`path` must be relative to the folder, with no `..` and no `/` at its start".into());
        }
        if !matches!(self.verb, Verb::List) && (Path::new(path).file_name().is_none() || path.ends_with('/')) {
            return Err("`path` must name a file".into());
        }
        if argument(arguments, "content").len() > RESULT_BYTES_MAX {
            return Err(format!("`content` must be at most {} MiB", RESULT_BYTES_MAX >> 20));
        }
        Ok(())
    }

    async fn run(&self, call: Call<'_>, deadline: Instant) -> Result<String, ToolError> {
        self.check(call.arguments).map_err(ToolError::Failed)?;
        let (folder, verb, arguments) = (self.folder.clone(), self.verb, call.arguments.clone());
        let work = tokio::task::spawn_blocking(move || {
            let folder = Dir::open_ambient_dir(folder, cap_std::ambient_authority())
                .map_err(|cause| not_sent(format!("the tool's `folder` cannot be opened on this node: {cause}")))?;
            let given = argument(&arguments, "path");
            let path = Path::new(".").join(given);
            let (done, outcome) = match verb {
                Verb::List => ("listed", list(&folder, &path)),
                Verb::Read => ("read", read(&folder, &path)),
                Verb::Write => ("written", write(&folder, &path, argument(&arguments, "content"))),
            };
            outcome.map_err(|cause| ToolError::Failed(format!("`{given}` cannot be {done}: {cause}")))
        });
        timeout_at(deadline, work).await.map_err(|_| timed_out())?.map_err(|_| unknown("the work was interrupted"))?
    }
}

fn list(folder: &Dir, path: &Path) -> io::Result<String> {
    let (mut lines, mut left_out) = (BTreeSet::new(), 0);
    for entry in folder.read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().replace(char::is_control, "\u{fffd}");
        lines.insert(match folder.metadata(path.join(entry.file_name())) {
            Ok(metadata) if metadata.is_dir() => format!("{name}/"),
            Ok(metadata) if metadata.is_file() => format!("{name} ({} bytes)", metadata.len()),
            _ => format!("{name} (cannot be read)"),
        });
        if lines.len() > LISTED_MAX {
            lines.pop_last();
            left_out += 1;
        }
    }
    let note = match (lines.len(), left_out) {
        (0, _) => Some("[The folder is empty.]".to_owned()),
        (_, 0) => None,
        _ => Some(format!("[These are the first {LISTED_MAX} of {} entries.]", LISTED_MAX + left_out)),
    };
    Ok(note.into_iter().chain(lines).collect::<Vec<_>>().join("\n"))
}

fn read(folder: &Dir, path: &Path) -> io::Result<String> {
    // Opening a device can have effects, so the kind is checked before as well as after.
    ordinary(&folder.metadata(path)?)?;
    let mut options = OpenOptions::new();
    // If a pipe has taken the file's place by now, opening it must not wait for a writer.
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
    let file = folder.open_with(path, options.read(true))?;
    ordinary(&file.metadata()?)?;
    let mut bytes = Vec::new();
    file.take(RESULT_BYTES_MAX as u64 + 1).read_to_end(&mut bytes)?;
    let whole = bytes.len() <= RESULT_BYTES_MAX;
    bytes.truncate(RESULT_BYTES_MAX);
    let text = decode(&bytes, "", whole).ok_or_else(|| io::Error::other("it is not UTF-8 or UTF-16 text"))?;
    Ok(if whole { text } else { format!("[Only the first {} MiB were read.]\n{text}", RESULT_BYTES_MAX >> 20) })
}

/// The file appears whole or not at all, and is on disk before the call is said to have succeeded.
fn write(folder: &Dir, path: &Path, content: &str) -> io::Result<String> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
    let parent = match folder.open_dir(parent) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            folder.create_dir_all(parent)?;
            folder.open_dir(parent)?
        }
        opened => opened?,
    };
    let mut draft = TempFile::new(&parent)?;
    match parent.symlink_metadata(name) {
        // A rename would replace a read-only file without complaint.
        Ok(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        Ok(old) => ordinary(&old).and_then(|()| draft.as_file().set_permissions(old.permissions()))?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    draft.write_all(content.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.replace(name)?;
    // The file has been replaced by now, so a file system that cannot sync a folder must not make this a failure.
    if let Err(error) = parent.open(".").and_then(|parent| parent.sync_all()) {
        tracing::debug!(%error, "a folder could not be synced after a write");
    }
    Ok(format!("Wrote {} bytes.", content.len()))
}

fn ordinary(metadata: &Metadata) -> io::Result<()> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other("it is not an ordinary file")),
    }
}
