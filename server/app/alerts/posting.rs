//! Posts to a chat. We cannot ask it what it has received, so an alert that may have arrived is never
//! sent again.

use crate::{Error, Result};
use matrixlens_core::model::text::{clip, without_nul};
use reqwest::StatusCode;
use std::time::Duration;

pub enum Posted {
    Taken,
    Refused(String),
    NotArrived(String),
    Unanswered,
}

impl Posted {
    /// What the administrator should know of an alert that is not sent again.
    pub fn trouble(&self) -> Option<&str> {
        match self {
            Self::Taken => None,
            Self::Refused(why) | Self::NotArrived(why) => Some(why),
            Self::Unanswered => {
                Some("its address gave no answer. It may have arrived, so it is not sent again")
            }
        }
    }
}

/// Build it before an alert is recorded, since a crash between the record and the post loses the alert.
pub fn client() -> Result<reqwest::Client> {
    reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(5))
        .timeout(Duration::from_secs(15))
        .build()
        .map_err(|error| Error::AlertUndelivered(error.to_string()))
}

/// The address is a secret, so no error message includes any part of it.
pub async fn post(client: &reqwest::Client, url: &str, text: &str) -> Posted {
    let request = client.post(url).json(&serde_json::json!({"text": text}));
    let mut response = match request.send().await {
        Ok(response) => response,
        Err(error) if error.is_connect() || error.is_builder() => {
            return Posted::NotArrived("no connection could be made".to_owned());
        }
        Err(_) => return Posted::Unanswered,
    };
    let status = response.status();
    if status.is_success() {
        return Posted::Taken;
    }
    if status == StatusCode::GATEWAY_TIMEOUT {
        return Posted::Unanswered;
    }
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return Posted::NotArrived(status.to_string());
    }
    // Keep Slack's one-word reason, but not an error page, which may repeat the address.
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    let is_a_word = start
        .iter()
        .all(|byte| byte.is_ascii_lowercase() || *byte == b'_');
    let word = if is_a_word {
        String::from_utf8_lossy(&start)
    } else {
        "".into()
    };
    Posted::Refused(without_nul(clip(
        format!("{status} {word}").trim_end(),
        100,
    )))
}
