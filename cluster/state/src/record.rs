//! A stored value, as bytes or as itself or both, so that one which is read or changed often is seldom decoded or encoded.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{StoreError, decode, encode};

/// A larger one is decoded each time that it is read, since keeping it twice would cost more.
const KEPT_BYTES_MAX: usize = 16 << 10;
/// What one that is not yet encoded counts for.
const UNENCODED_BYTES: usize = 768;

/// A value in a store. Clones share it.
#[derive(Clone)]
pub struct Record(Arc<Forms>);

struct Forms {
    bytes: OnceLock<Vec<u8>>,
    value: OnceLock<Box<dyn Value>>,
}

trait Value: Any + Send + Sync {
    fn encode(&self) -> Vec<u8>;
}

impl<T: Serialize + Any + Send + Sync> Value for T {
    fn encode(&self) -> Vec<u8> {
        encode(self)
    }
}

/// What can be read from a record.
pub(crate) trait Recorded: Serialize + DeserializeOwned + Clone + Any + Send + Sync {}

impl<T: Serialize + DeserializeOwned + Clone + Any + Send + Sync> Recorded for T {}

impl From<Vec<u8>> for Record {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Forms { bytes: bytes.into(), value: OnceLock::new() }))
    }
}

impl Record {
    /// Replicas encode at different times, so `value` must be just what decoding its bytes would give.
    pub(crate) fn of(value: impl Recorded) -> Self {
        Self(Arc::new(Forms { bytes: OnceLock::new(), value: OnceLock::from(Box::new(value) as Box<dyn Value>) }))
    }

    /// What the disk holds.
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes.get_or_init(|| self.0.value.get().map(|value| (**value).encode()).unwrap_or_default())
    }

    /// Roughly how much memory it takes.
    pub fn weight(&self) -> usize {
        self.0.bytes.get().map_or(UNENCODED_BYTES, Vec::capacity)
    }

    pub(crate) fn read<T: Recorded>(&self) -> Result<T, StoreError> {
        if let Some(value) = self.0.value.get().and_then(|value| (&**value as &dyn Any).downcast_ref::<T>()) {
            return Ok(value.clone());
        }
        let value: T = decode(self.bytes())?;
        if self.bytes().len() <= KEPT_BYTES_MAX {
            self.0.value.get_or_init(|| Box::new(value.clone()));
        }
        Ok(value)
    }
}
