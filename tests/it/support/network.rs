//! A link to Postgres that can go dead without closing anything, as when a host drops off the
//! network.

use super::Setup;
use sqlx::postgres::PgConnectOptions;
use std::sync::Arc;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream, UnixStream},
    sync::watch,
};

pub struct Link {
    is_dead: watch::Sender<bool>,
}

impl Link {
    /// Leads the server's connections through it.
    pub async fn install(setup: &mut Setup) -> Self {
        let (listener, postgres) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            setup.db.connect_options(),
        );
        let mut url: url::Url = setup.variables[0].1.parse().unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port()))
            .unwrap();
        setup.variables[0].1 = url.into();
        let is_dead = watch::Sender::new(false);
        let state = is_dead.subscribe();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, postgres.clone(), state.clone()));
            }
        });
        Self { is_dead }
    }

    pub fn cut(&self) {
        self.is_dead.send_replace(true);
    }

    /// Only new connections get through, as after a failover.
    pub fn mend(&self) {
        self.is_dead.send_replace(false);
    }
}

async fn carry(
    mut client: TcpStream,
    postgres: Arc<PgConnectOptions>,
    mut is_dead: watch::Receiver<bool>,
) {
    client.set_nodelay(true).unwrap();
    let port = postgres.get_port();
    let copy = async {
        match postgres.get_socket() {
            Some(dir) => {
                copy_bidirectional(
                    &mut client,
                    &mut UnixStream::connect(dir.join(format!(".s.PGSQL.{port}"))).await?,
                )
                .await
            }
            None => {
                copy_bidirectional(
                    &mut client,
                    &mut TcpStream::connect((postgres.get_host(), port)).await?,
                )
                .await
            }
        }
    };
    tokio::select! {
        biased;
        _ = is_dead.wait_for(|is_dead| *is_dead) => {}
        _ = copy => return,
    }
    std::future::pending().await
}
