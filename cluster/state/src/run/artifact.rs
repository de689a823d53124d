//! Artifacts: texts that a run keeps beside its result, because it was asked to or because they were too long to show.

use serde::{Deserialize, Serialize};

use super::{Part, part};
use crate::machine::{Fault, Tx};
use crate::{Blob, Order, Read, Refusal, RunId, State, StoreError};

/// A named text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    /// Its name within the run. Saving under it again replaces it.
    pub name: String,
    /// Its length in bytes.
    pub bytes: u64,
    /// Whether it is what a tool returned, and not something that the agent chose to hand over.
    pub is_tool_result: bool,
    /// Its contents.
    pub blob: Blob,
}

impl<S: Read> State<S> {
    /// One of a run's artifacts.
    pub fn artifact(&self, run: RunId, name: &str) -> Result<Option<Artifact>, StoreError> {
        self.get(part(run, Part::Artifacts).and_hash(name))
    }

    /// All of a run's artifacts, by name.
    pub fn artifacts(&self, run: RunId) -> Result<Vec<Artifact>, StoreError> {
        if self.run(run)?.is_some_and(|run| !run.has_artifacts) {
            return Ok(Vec::new());
        }
        let found = self.records(&part(run, Part::Artifacts), None, Order::Ascending);
        let mut artifacts = found.collect::<Result<Vec<Artifact>, _>>()?;
        artifacts.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(artifacts)
    }
}

impl Tx<'_> {
    pub(super) fn save_artifact(&mut self, run: RunId, artifact: Artifact) -> Result<(), Fault> {
        if artifact.blob.id.network() != run.network() {
            return Err(Refusal::Invalid("the artifact belongs to another network").into());
        }
        self.adopt_blob(artifact.blob)?;
        if let Some(old) = self.artifact(run, &artifact.name)? {
            self.discard_blob(old.blob);
        }
        self.put(part(run, Part::Artifacts).and_hash(&artifact.name), &artifact);
        Ok(())
    }
}
