//! The tools that save and read artifacts.

use serde::Deserialize;
use wardroom_state::{Artifact, Change};

use super::{Act, Fault, page};
use crate::agent::scene::Scene;
use crate::agent::worker::Worker;

const NAME_BYTES_MAX: usize = 128;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Save {
    name: String,
    content: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    name: String,
    task: Option<String>,
    offset: Option<usize>,
}

impl Worker<'_> {
    pub(super) async fn save_artifact(&self, Save { name, content }: Save) -> Result<Act, Fault> {
        // People download artifacts under these names.
        let plain = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | ' '))
            && !name.starts_with(['.', ' ']);
        if !plain || !(1..=NAME_BYTES_MAX).contains(&name.len()) {
            return Err(Fault::Invalid(format!("`name` must be a plain file name of at most {NAME_BYTES_MAX} bytes")));
        }
        let upload = self.context.replica.upload(self.id.network(), content.as_bytes()).await;
        let (blob, bytes) = (upload.map_err(|error| Fault::Stop(error.into()))?, content.len() as u64);
        let saved = format!("Saved {bytes} bytes as `{name}`.");
        Ok(Act::Commit(vec![Change::Save(Artifact { name, bytes, is_tool_result: false, blob })], saved))
    }

    pub(super) fn read_artifact(&self, scene: &Scene, Read { name, task, offset }: Read) -> Result<Act, Fault> {
        let run = match task.filter(|task| !task.is_empty() && *task != self.id.to_string()) {
            None => self.id,
            Some(other) => {
                let other = self.task_in_sight(scene, &other)?;
                let is_child = other.card.as_ref().is_some_and(|card| card.ancestors.contains(&self.id));
                let is_persons = self.history.is_some() && other.owner == self.origin.owner;
                if !(is_child || is_persons || self.brief.depends_on.contains(&other.id)) {
                    return Err(Fault::Denied(
                        "you may read only your own artifacts, your dependencies' and your children's".into(),
                    ));
                }
                other.id
            }
        };
        let view = self.context.replica.view();
        let Some(artifact) = view.artifact(run, &name)? else {
            let known: Vec<_> = view.artifacts(run)?.into_iter().map(|artifact| artifact.name).collect();
            return Err(Fault::Invalid(format!("there is no such artifact; those that exist are {known:?}")));
        };
        Ok(page(scene, &String::from_utf8_lossy(&view.blob(artifact.blob)?), offset))
    }
}
