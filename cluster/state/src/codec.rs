//! The one encoding of commands and records: a version byte, then MessagePack with named fields.
//!
//! Named fields let a later build add a field with a default, or a variant, and still read these bytes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::StoreError;

const VERSION: u8 = 1;

/// Encodes a value for the log or the store.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    bytes.push(VERSION);
    rmp_serde::encode::write_named(&mut bytes, value).expect("plain data always encodes into memory");
    bytes
}

/// Decodes what [`encode`] made, in this build or an earlier one.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    let unreadable = |reason| StoreError::Unreadable { what: std::any::type_name::<T>(), reason };
    match bytes.split_first() {
        Some((&VERSION, body)) => rmp_serde::from_slice(body).map_err(|error| unreadable(error.to_string())),
        Some((found, _)) => Err(unreadable(format!("it has version {found}, and this build reads {VERSION}"))),
        None => Err(unreadable("it is empty".into())),
    }
}

/// For leaving a field out, where most records would only repeat its name.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
