//! The commands' files and variables.

use anyhow::{Context, Result};
use matrixlens_core::forge::{gitea, github};
use matrixlens_core::model::{Config, limits, text};
use std::io::Read;
use std::path::Path;

/// The file that the server would read too. It may not exist.
pub fn config_in_checkout() -> &'static Path {
    let for_gitea = Path::new(gitea::CONFIG_PATH);
    let is_on_github = variable("GITHUB_ACTIONS").is_some() && variable("GITEA_ACTIONS").is_none();
    if for_gitea.exists() && !is_on_github {
        for_gitea
    } else {
        Path::new(github::CONFIG_PATH)
    }
}

/// `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == "-" {
        return Ok(Box::new(std::io::stdin()));
    }
    Ok(Box::new(std::fs::File::open(path).with_context(|| {
        format!("cannot read {}", path.display())
    })?))
}

pub fn read(path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?
        .take(most_bytes as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    anyhow::ensure!(
        bytes.len() <= most_bytes,
        "{} is larger than the limit of {most_bytes} bytes",
        path.display()
    );
    Ok(bytes)
}

pub fn read_config(path: &Path) -> Result<Config> {
    let bytes = read(path, limits::CONFIG_BYTES)?;
    Config::parse(&text::decode(&bytes)).with_context(|| path.display().to_string())
}

/// CI systems pass an unset secret or input as an empty variable.
pub fn given(value: Option<String>) -> Option<String> {
    value
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

pub fn variable(name: &str) -> Option<String> {
    given(std::env::var(name).ok())
}

/// What tells whether a file has been written since.
pub fn size_and_time(file: &Path) -> Option<(u64, std::time::SystemTime)> {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
