//! Remembers the digests that were unpacked lately. The reports of one workflow read mostly the same
//! runs, and fetching and unpacking them would be much of each report's time.

use matrixlens_core::model::{Digest, Outcome};
use quick_cache::{Weighter, sync::Cache};
use std::sync::{Arc, LazyLock};

const BYTES: u64 = 24 << 20;
const EXPECTED_DIGESTS: usize = 1000;

/// The SHA-256 of a packed digest. Postgres derives it from the bytes, so no entry can be out of date.
pub type Checksum = [u8; 32];

#[derive(Clone)]
struct Entry {
    digest: Arc<Digest>,
    bytes: usize,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Checksum, Entry> for BySize {
    fn weight(&self, _: &Checksum, entry: &Entry) -> u64 {
        entry.bytes as u64
    }
}

static DIGESTS: LazyLock<Cache<Checksum, Entry, BySize>> =
    LazyLock::new(|| Cache::with_weighter(EXPECTED_DIGESTS, BYTES, BySize));

pub fn get(checksum: &Checksum) -> Option<Arc<Digest>> {
    Some(DIGESTS.get(checksum)?.digest)
}

pub fn remember(checksum: Checksum, digest: Arc<Digest>, packed_bytes: usize) {
    // The packed size stands for the texts of failures.
    let bytes = size_of::<Digest>() + digest.outcomes.len() * size_of::<Outcome>() + packed_bytes;
    DIGESTS.insert(checksum, Entry { digest, bytes });
}
