//! Digests, roll-ups, plans and lists of tests as bytes, in every format that was released.
//!
//! postcard knows fields by position. To change one of these types, raise `FORMAT`, and keep a copy
//! of the type as it was for reading, as `format1` does.

mod format1;
mod format2;

use crate::database::{Error, Result};
use matrixlens_core::model::history::job_ends::JobEnds;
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

/// Formats 1 and 2 differ from today's in their outcomes, and have no wait.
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
        waited_s: 0.0,
    })
}

pub fn rollup(bytes: &[u8]) -> Result<Rollup> {
    older_rollup(bytes)?.map_or_else(|| unpack(bytes), |older| Ok(older.into()))
}

/// Also takes a roll-up of an older format, which held the ends of a few runs' jobs itself. `None`
/// if those are not all of its runs.
pub fn job_ends(bytes: &[u8]) -> Result<Option<JobEnds>> {
    match (older_rollup(bytes)?, bytes.strip_prefix(&MARK)) {
        (Some(older), _) => Ok(older.job_ends()),
        (None, Some([FORMAT, body @ ..])) => Ok(Some(JobEnds::from_bytes(body)?)),
        (None, _) => unpack(bytes),
    }
}

fn older_rollup(bytes: &[u8]) -> Result<Option<format2::Rollup>> {
    Ok(match bytes.strip_prefix(&MARK) {
        None => Some(postcard::from_bytes::<format1::Rollup>(bytes)?.into()),
        Some([FORMAT_2, body @ ..]) => Some(postcard::from_bytes(body)?),
        Some(_) => None,
    })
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
