//! The files of `static/`, compiled in.

use crate::http::{HttpError, Result};
use axum::extract::Path;
use axum::http::header;
use axum::response::IntoResponse;

#[derive(rust_embed::Embed)]
#[folder = "static"]
struct Assets;

/// The address changes with the content, so that browsers may keep the file for good.
pub fn address(name: &str) -> String {
    let version = Assets::get(name)
        .map(|file| hex::encode(&file.metadata.sha256_hash()[..4]))
        .unwrap_or_default();
    format!("/static/{name}?v={version}")
}

pub async fn file(Path(name): Path<String>) -> Result<impl IntoResponse> {
    let file = Assets::get(&name).ok_or_else(HttpError::not_found)?;
    let kind = file.metadata.mimetype().to_owned();
    Ok((
        [
            (header::CONTENT_TYPE, kind),
            (header::CACHE_CONTROL, "public, max-age=31536000".to_owned()),
        ],
        file.data,
    ))
}
