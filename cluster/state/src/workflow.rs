//! The versions of a network's workflows.
//!
//! A task names the version that was current when it was made, so a new file changes no task that exists. Versions are
//! kept for as long as their network, and each only once, however many tasks name it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use wardroom_space::Workflow;

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{NetworkId, Outcome, Read, Refusal, State, StoreError, encode};

/// Names one workflow's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FlowVersion(#[serde(with = "serde_bytes")] [u8; 16]);

impl FlowVersion {
    /// A later release may encode a workflow otherwise, so this is worked out once and then stored.
    pub fn of(workflow: &Workflow) -> Self {
        let digest = Sha256::digest(encode(workflow));
        Self(std::array::from_fn(|at| digest[at]))
    }
}

impl std::fmt::Display for FlowVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&data_encoding::HEXLOWER.encode(&self.0[..6]))
    }
}

/// The workflow that a task runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: FlowVersion,
    /// What it is given.
    pub input: Value,
}

fn slot(network: NetworkId, version: FlowVersion) -> Slot {
    Slot::of(network, Table::Workflows).and(version.0)
}

impl<S: Read> State<S> {
    /// A version of a workflow.
    pub fn workflow(&self, network: NetworkId, version: FlowVersion) -> Result<Option<Workflow>, StoreError> {
        self.get(slot(network, version))
    }
}

impl Tx<'_> {
    pub(crate) fn keep_workflow(
        &mut self,
        network: NetworkId,
        version: FlowVersion,
        workflow: &Workflow,
    ) -> Result<Outcome, Fault> {
        self.put(slot(network, version), workflow);
        // This is kept apart, so that making a task need not read the whole workflow.
        self.put(slot(network, version).and([0]), &workflow.steps.iter().any(|step| step.undo.is_some()));
        Ok(Outcome::Done)
    }

    /// Whether a workflow has an `undo`.
    pub(crate) fn undoes(&self, network: NetworkId, version: FlowVersion) -> Result<bool, Fault> {
        Ok(self.get(slot(network, version).and([0]))?.ok_or(Refusal::Missing("workflow"))?)
    }
}
