//! A proxy that takes turns among replicas, and passes a reply on only once it has all of it.

use axum::{
    body::{Body, to_bytes},
    extract::Request,
    response::Response,
};
use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

pub struct BufferingProxy {
    pub url: String,
    is_down: Arc<AtomicBool>,
}

impl BufferingProxy {
    pub async fn start(replicas: Vec<String>) -> Self {
        let is_down = Arc::new(AtomicBool::new(false));
        let (state, turn) = (is_down.clone(), Arc::new(AtomicUsize::new(0)));
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        let pass_on = async move |request: Request| {
            let replica = &replicas[turn.fetch_add(1, Relaxed) % replicas.len()];
            let reply = if state.load(Relaxed) {
                None
            } else {
                forward(&http, replica, request).await
            };
            reply.unwrap_or_else(|| Response::builder().status(502).body(Body::empty()).unwrap())
        };
        let url = super::serve_on_loopback(axum::Router::new().fallback(pass_on)).await;
        Self { url, is_down }
    }

    pub fn go_down(&self) {
        self.is_down.store(true, Relaxed);
    }

    pub fn come_back(&self) {
        self.is_down.store(false, Relaxed);
    }
}

pub async fn forward(http: &reqwest::Client, replica: &str, request: Request) -> Option<Response> {
    let (parts, body) = request.into_parts();
    let request = http
        .request(parts.method, format!("{replica}{}", parts.uri))
        .headers(parts.headers);
    let reply = request
        .body(to_bytes(body, 1 << 20).await.ok()?)
        .send()
        .await
        .ok()?;
    let mut response = Response::builder().status(reply.status());
    *response.headers_mut()? = reply.headers().clone();
    response.headers_mut()?.remove("transfer-encoding");
    response.body(reply.bytes().await.ok()?.into()).ok()
}
