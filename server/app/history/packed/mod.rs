//! Digests, roll-ups, plans and lists of tests as bytes, in every format that was released.
//!
//! postcard knows fields by position. To change one of these types, raise `FORMAT`, and keep a copy
//! of the type as it was for reading, as `format1` does.

mod format1;
mod format2;

use crate::database::{Error, Result};
use matrixlens_core::model::history::rollup::Rollup;
use matrixlens_core::model::{Digest, Outcome, StepTotal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const FORMAT: u8 = 3;
/// Plans have not changed since this format.
const FORMAT_2: u8 = 2;
/// Precedes the format's number. Format 1 has no mark and cannot start like this, since it starts
/// with a length and postcard writes zero as one byte.
const MARK: [u8; 2] = [0x80, 0x00];

pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(postcard::to_extend(value, [&MARK[..], &[FORMAT]].concat())?)
}

pub fn digest(bytes: &[u8]) -> Result<Digest> {
    match bytes.strip_prefix(&MARK) {
        None => older_digest::<format1::Outcome>(bytes),
        Some([FORMAT_2, body @ ..]) => older_digest::<format2::Outcome>(body),
        Some([FORMAT, body @ ..]) => Ok(Digest::from_bytes(body)?),
        Some(marked) => current(marked),
    }
}

/// Formats 1 and 2 differ from today's only in their outcomes.
fn older_digest<O: DeserializeOwned + Into<Outcome>>(body: &[u8]) -> Result<Digest> {
    #[derive(Deserialize)]
    struct OlderDigest<O> {
        outcomes: Vec<O>,
        runners: Vec<String>,
        steps: Vec<StepTotal>,
    }
    let old: OlderDigest<O> = postcard::from_bytes(body)?;
    Ok(Digest {
        outcomes: old.outcomes.into_iter().map(Into::into).collect(),
        runners: old.runners,
        steps: old.steps,
    })
}

pub fn rollup(bytes: &[u8]) -> Result<Rollup> {
    match bytes.strip_prefix(&MARK) {
        None => Ok(postcard::from_bytes::<format1::Rollup>(bytes)?.into()),
        Some([FORMAT_2, body @ ..]) => Ok(postcard::from_bytes::<format2::Rollup>(body)?.into()),
        Some(marked) => current(marked),
    }
}

/// For a type that has not changed since it was first stored.
pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    current(bytes.strip_prefix(&MARK).unwrap_or(bytes))
}

fn current<T: DeserializeOwned>(marked: &[u8]) -> Result<T> {
    match postcard::take_from_bytes(marked)? {
        (FORMAT_2 | FORMAT, body) => Ok(postcard::from_bytes(body)?),
        (other, _) => Err(Error::NewerFormat(other)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_refused_and_never_misread() {
        let mut bytes = pack(&Digest::default()).unwrap();
        assert!(digest(&bytes).is_ok());
        bytes[MARK.len()] += 1;
        assert!(matches!(digest(&bytes), Err(Error::NewerFormat(_))));
    }
}
