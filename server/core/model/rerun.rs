//! A request to run an attempt's failed jobs again.

use super::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Rerun {
    /// The attempt whose failed jobs are to run again.
    pub attempt: i32,
    pub asker: Asker,
    #[schema(value_type = String, format = DateTime)]
    pub asked_at: Time,
    pub state: RerunState,
    pub refusal: Option<String>,
}

/// Who or what asked. Stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Asker {
    /// A login at the forge, or a token. `None` for the config.
    pub who: Option<String>,
    pub via: Via,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    /// `[retry] attempts`.
    Config,
    Check,
    Comment,
    Page,
    Api,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type))]
#[cfg_attr(feature = "sqlx", sqlx(type_name = "text", rename_all = "snake_case"))]
pub enum RerunState {
    /// The forge has yet to answer.
    Asked,
    Started,
    Refused,
}
