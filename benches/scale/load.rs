//! A load generator that costs about as little as `pgbench` does, since both share the cores with
//! what they measure.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

pub const CONNECTIONS: usize = 16;
pub const LASTS: Duration = Duration::from_secs(6);

#[derive(Clone, Copy)]
pub enum Until {
    TimeIsUp,
    Sent(usize),
}

pub struct Measured {
    pub requests: usize,
    pub per_second: f64,
    pub p99_ms: f64,
}

/// Posts what `request` makes of each number, its headers and its body.
pub fn post(
    url: &str,
    path: &str,
    connections: usize,
    until: Until,
    request: impl Fn(usize) -> (String, String) + Sync,
) -> Measured {
    let (next, started) = (AtomicUsize::new(0), Instant::now());
    let client = || {
        let mut socket =
            BufReader::new(TcpStream::connect(url.trim_start_matches("http://")).unwrap());
        socket.get_ref().set_nodelay(true).unwrap();
        let mut times = Vec::new();
        let goes_on = |number: &usize| match until {
            Until::TimeIsUp => started.elapsed() < LASTS,
            Until::Sent(count) => *number < count,
        };
        while let Some(number) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(goes_on) {
            let (headers, body) = request(number);
            let message = format!(
                "POST {path} HTTP/1.1\r\nhost: bench\r\ncontent-length: \
                 {}\r\n{headers}\r\n\r\n{body}",
                body.len()
            );
            let sent = Instant::now();
            socket.get_mut().write_all(message.as_bytes()).unwrap();
            let head: Vec<String> = socket
                .by_ref()
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            assert!(head[0].starts_with("HTTP/1.1 20"), "{head:?}");
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
                .unwrap();
            socket.read_exact(&mut vec![0; length]).unwrap();
            times.push(sent.elapsed().as_secs_f64() * 1000.0);
        }
        times
    };
    let times: Vec<f64> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..connections).map(|_| scope.spawn(client)).collect();
        clients
            .into_iter()
            .flat_map(|client| client.join().unwrap())
            .collect()
    });
    Measured {
        requests: times.len(),
        per_second: times.len() as f64 / started.elapsed().as_secs_f64(),
        p99_ms: crate::percentile(times, 0.99),
    }
}
