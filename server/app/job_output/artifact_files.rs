//! Run documents from an artifact, which anyone who opens a pull request can write.

use matrixlens_core::model::{Document, Job, Parsed, RunId};
use std::io::{Cursor, Read};

pub const NAME_PREFIX: &str = "matrixlens-";
/// The limit applies both to the download and to its unzipped content.
pub const MAX_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 2000;

/// Reads this run's jobs from an artifact, which is a zip file or one bare file.
pub fn jobs(bytes: &[u8], run_id: &RunId) -> Result<Vec<Job>, String> {
    let jobs_in = |file: &[u8]| match Document::parse(file) {
        Ok(Parsed { document, .. }) if document.run.id == *run_id => Ok(document.jobs),
        Ok(_) => Err("it describes another run".to_owned()),
        Err(error) => Err(error.to_string()),
    };
    if !bytes.starts_with(b"PK") {
        return jobs_in(bytes);
    }
    let mut archive =
        zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| error.to_string())?;
    if archive.len() > MAX_FILES {
        return Err(format!("it holds more than {MAX_FILES} files"));
    }
    let mut room = MAX_BYTES;
    let mut jobs = Vec::new();
    let mut refusal = None;
    for index in 0..archive.len() {
        let mut file = Vec::new();
        let entry = archive.by_index(index).map_err(|error| error.to_string())?;
        entry
            .take(room as u64 + 1)
            .read_to_end(&mut file)
            .map_err(|error| error.to_string())?;
        room = room
            .checked_sub(file.len())
            .ok_or_else(|| format!("it unzips to more than {MAX_BYTES} bytes"))?;
        match jobs_in(&file) {
            Ok(found) => jobs.extend(found),
            Err(error) => refusal = Some(error),
        }
    }
    match refusal {
        Some(refusal) if jobs.is_empty() => Err(refusal),
        _ => Ok(jobs),
    }
}
