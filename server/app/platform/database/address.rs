//! From `DATABASE_URL` to options that Postgres accepts.

use anyhow::{Context, Result, bail};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{Connection, PgConnection};
use std::net::IpAddr;

/// How rustls refuses a certificate of X.509 version 1, such as the one that Citus makes for itself.
const OLD_CERTIFICATE: &str = "UnsupportedCertVersion";

/// Connects once, to find out whether we can read the server's certificate.
pub async fn options_for(url: &str) -> Result<PgConnectOptions> {
    // The parser's error may quote the password.
    let options = url.parse::<PgConnectOptions>().ok();
    let options = options.context("DATABASE_URL is not a Postgres address")?;
    match PgConnection::connect_with(&options).await {
        Ok(connection) => connection.close().await?,
        Err(error) if !error.to_string().contains(OLD_CERTIFICATE) => {
            return Err(error).context("cannot connect to Postgres");
        }
        Err(_) if may_go_without_tls(&options) => return Ok(options.ssl_mode(PgSslMode::Disable)),
        Err(_) => bail!(
            "cannot connect to Postgres: its TLS certificate is of X.509 version 1, like the one \
             that Citus makes for itself, and matrixlens reads only version 3. Replace server.crt \
             in its data directory with `openssl req -new -x509 -days 3650 -key server.key -subj \
             /CN=HOST -addext subjectAltName=DNS:HOST -out server.crt`, and reload Postgres. On a \
             network that you trust, you can add sslmode=disable to DATABASE_URL instead"
        ),
    }
    Ok(options)
}

/// Only where TLS is optional, and no byte leaves this machine.
fn may_go_without_tls(options: &PgConnectOptions) -> bool {
    let host = options.get_host().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    is_loopback && matches!(options.get_ssl_mode(), PgSslMode::Prefer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_given_up_only_on_loopback_and_only_if_it_is_optional() {
        let may = |rest: &str| may_go_without_tls(&format!("postgres://{rest}").parse().unwrap());
        for host in ["localhost", "127.0.0.1:6000", "[::1]"] {
            assert!(may(&format!("{host}/db?sslmode=prefer")), "{host}");
            assert!(!may(&format!("{host}/db?sslmode=require")), "{host}");
        }
        assert!(!may("10.0.0.1/db?sslmode=prefer"));
        assert!(!may("localhost.example.com/db?sslmode=prefer"));
    }
}
