//! Remembers the digests that were unpacked lately. The reports of one workflow read mostly the same
//! runs, and unpacking them would be a third of each report's time.

use super::packed;
use crate::database::Result;
use matrixlens_core::model::{Digest, Outcome};
use quick_cache::{Weighter, sync::Cache};
use std::sync::{Arc, LazyLock};

const BYTES: u64 = 24 << 20;
const EXPECTED_DIGESTS: usize = 1000;

#[derive(Clone)]
struct BySize;

impl Weighter<Vec<u8>, Arc<Digest>> for BySize {
    fn weight(&self, packed: &Vec<u8>, digest: &Arc<Digest>) -> u64 {
        // The texts of failures are in memory twice, packed and unpacked.
        (size_of::<Digest>() + 2 * packed.len() + digest.outcomes.len() * size_of::<Outcome>())
            as u64
    }
}

/// The packed bytes are the key, so no entry can be out of date.
static DIGESTS: LazyLock<Cache<Vec<u8>, Arc<Digest>, BySize>> =
    LazyLock::new(|| Cache::with_weighter(EXPECTED_DIGESTS, BYTES, BySize));

pub fn digest(bytes: Vec<u8>) -> Result<Arc<Digest>> {
    if let Some(known) = DIGESTS.get(&bytes) {
        return Ok(known);
    }
    let digest = Arc::new(packed::digest(&bytes)?);
    DIGESTS.insert(bytes, digest.clone());
    Ok(digest)
}
