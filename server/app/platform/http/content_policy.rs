//! Pages load nothing from other hosts, and their forms post to no other host.

pub const USUAL: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; \
    frame-ancestors 'none'";

/// The policy for the setup page, whose form posts to the forge.
pub fn with_forms_to(address: &str) -> String {
    let origin = url::Url::parse(address).map(|url| url.origin().ascii_serialization());
    let allowed = format!("form-action 'self' {}", origin.unwrap_or_default());
    USUAL.replace("form-action 'self'", &allowed)
}
