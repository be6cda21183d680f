//! Turns trouble into a warning, unless `--strict` is given.

use crate::io;
use crate::output;
use anyhow::Result;
use std::path::Path;

const MAX_FILE_BYTES: usize = 512 << 20;

#[derive(Clone, Copy, clap::Args)]
pub struct Strictness {
    /// Make an unreachable server or an unreadable file an error, not a warning
    #[arg(long)]
    pub strict: bool,
}

impl Strictness {
    pub fn allow<T>(self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if !self.strict => {
                output::warn(error);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    pub fn read<T, E: Into<anyhow::Error>>(
        self,
        path: Option<&Path>,
        parse: impl FnOnce(&[u8]) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let Some(path) = path else { return Ok(None) };
        let in_file = |error: E| error.into().context(path.display().to_string());
        self.allow(io::read(path, MAX_FILE_BYTES).and_then(|bytes| parse(&bytes).map_err(in_file)))
    }
}
