//! Answers one message of the protocol. There are no sessions, so any replica can answer.

use super::history_tools::{Incidents, SearchFailures, TestHistory};
use super::run_tools::{JobDetails, PullRequestReport, Rerun, RunReport};
use super::tool::{Caller, Entry, UNTRUSTED_TEXT};
use crate::State;
use crate::access::viewer::Viewer;
use crate::http::{HttpError, Result};
use axum::body::Body;
use axum::extract::Request;
use axum::http::header;
use axum::response::Response;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use std::sync::Arc;
use tracing::Instrument;

/// The largest argument is a pasted part of a log.
const MESSAGE_BYTES: usize = 256 << 10;

const TOOLS: [Entry; 7] = [
    Entry::of::<PullRequestReport>(),
    Entry::of::<RunReport>(),
    Entry::of::<JobDetails>(),
    Entry::of::<SearchFailures>(),
    Entry::of::<TestHistory>(),
    Entry::of::<Incidents>(),
    Entry::of::<Rerun>(),
];

const INSTRUCTIONS: &str = "matrixlens tells why CI failed and whose fault it is. Begin with pull_request_report. \
    Fix the problems in `to_fix`, and check each fix with its `reproduce.command` in the root of the checkout. \
    Change no code for the problems in `leave_alone`.";

pub async fn answer(app: State, viewer: Viewer, request: Request) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let origin = parts
        .headers
        .get(header::ORIGIN)
        .and_then(|origin| origin.to_str().ok());
    let own_origin =
        url::Url::parse(&app.service.url("")).map(|url| url.origin().ascii_serialization());
    if origin.is_some_and(|origin| Ok(origin) != own_origin.as_deref()) {
        return Err(HttpError::forbidden(
            "Another site's page may not call this.",
        ));
    }
    let mut body = app.question_memory.read(body, MESSAGE_BYTES).await?;
    let request = Request::from_parts(parts, Body::from(std::mem::take(&mut body.bytes)));

    let server = Server {
        caller: Caller {
            app: app.0.clone(),
            viewer,
        },
        span: tracing::Span::current(),
    };
    // The SDK admits only loopback names by default, and a proxy may give us any name.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Ok(service.handle(request).await.map(Body::new))
}

#[derive(Clone)]
struct Server {
    caller: Caller,
    /// The request's span, since the SDK calls a tool in a task of its own.
    span: tracing::Span,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("matrixlens", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!("{INSTRUCTIONS} {UNTRUSTED_TEXT}"))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            TOOLS.iter().map(|tool| (tool.describe)()).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = TOOLS.iter().find(|tool| tool.name == request.name);
        let tool = tool.ok_or_else(|| ErrorData::invalid_params("There is no such tool.", None))?;
        let call = (tool.call)(self.caller.clone(), request.arguments.unwrap_or_default());
        // A caller who hangs up gives up the turn.
        let answer = context
            .ct
            .run_until_cancelled(call.instrument(self.span.clone()))
            .await;
        let answer =
            answer.ok_or_else(|| ErrorData::internal_error("The call was cancelled.", None))?;
        Ok(match answer {
            Ok(json) => CallToolResult::structured(json).into(),
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.detail)]).into(),
        })
    }
}
