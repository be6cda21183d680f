//! What this process counts of its requests.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use std::time::Duration;

pub struct Metrics {
    requests: Family<[(&'static str, String); 2], Counter>,
    seconds: Histogram,
    pub bad_signatures: Counter,
    pub unsigned_deliveries: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds = Histogram::new(exponential_buckets(0.001, 4.0, 8));
        Self {
            requests: Family::default(),
            seconds,
            bad_signatures: Counter::default(),
            unsigned_deliveries: Counter::default(),
        }
    }
}

impl Metrics {
    /// `route` is the pattern, not the path.
    pub fn count(&self, route: &str, status: u16, elapsed: Duration) {
        self.requests
            .get_or_create(&[("route", route.to_owned()), ("status", status.to_string())])
            .inc();
        self.seconds.observe(elapsed.as_secs_f64());
    }

    pub fn register_in(&self, registry: &mut Registry) {
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register(
            "http_request_seconds",
            "Time to answer a request",
            self.seconds.clone(),
        );
        registry.register(
            "webhook_bad_signatures",
            "Deliveries refused for their signature",
            self.bad_signatures.clone(),
        );
        registry.register(
            "webhook_unsigned",
            "Deliveries refused for having no signature",
            self.unsigned_deliveries.clone(),
        );
    }
}
