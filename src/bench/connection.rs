//! One connection to the server. Thousands are too many for the blocking client, which needs a
//! thread for each.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub struct Connection {
    socket: BufReader<TcpStream>,
    /// Lines that every request has.
    headers: String,
}

impl Connection {
    pub async fn open(server: SocketAddr, secret: &str) -> anyhow::Result<Self> {
        let socket = BufReader::new(TcpStream::connect(server).await?);
        let mut connection = Self { socket, headers: format!("host: {server}\r\n") };
        connection.add_header("authorization", &format!("Bearer {secret}"));
        connection.add_header("content-type", "application/json");
        Ok(connection)
    }

    pub fn add_header(&mut self, name: &str, value: &str) {
        self.headers += &format!("{name}: {value}\r\n");
    }

    /// Returns the reply's body.
    pub async fn send(&mut self, method: &str, path: &str, body: &[u8]) -> anyhow::Result<Vec<u8>> {
        let head = self.begin(method, path, body).await?;
        self.body(&head).await
    }

    /// Returns the head of a successful reply. Sends again for as long as the server is too busy.
    pub async fn begin(&mut self, method: &str, path: &str, body: &[u8]) -> anyhow::Result<String> {
        let (headers, length) = (&self.headers, body.len());
        let head = format!("{method} {path} HTTP/1.1\r\n{headers}content-length: {length}\r\n\r\n");
        let request = [head.as_bytes(), body].concat();
        loop {
            self.socket.write_all(&request).await?;
            let mut head = String::with_capacity(512);
            while !head.ends_with("\r\n\r\n") {
                ensure!(self.socket.read_line(&mut head).await? > 0, "the server hung up");
            }
            if head.starts_with("HTTP/1.1 2") {
                return Ok(head);
            }
            let refusal = self.body(&head).await?;
            ensure!(head.starts_with("HTTP/1.1 503"), "{}", String::from_utf8_lossy(&refusal));
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..1000))).await;
        }
    }

    /// The next of a streamed reply.
    pub async fn chunk(&mut self) -> anyhow::Result<Vec<u8>> {
        let mut line = String::new();
        self.socket.read_line(&mut line).await?;
        let length = usize::from_str_radix(line.trim(), 16).context("a stream has ended")?;
        let mut chunk = self.exactly(length + 2).await?;
        chunk.truncate(length);
        Ok(chunk)
    }

    async fn body(&mut self, head: &str) -> anyhow::Result<Vec<u8>> {
        self.exactly(header(head, "content-length")?.parse()?).await
    }

    async fn exactly(&mut self, length: usize) -> anyhow::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.socket.read_exact(&mut bytes).await?;
        Ok(bytes)
    }
}

pub fn header<'a>(head: &'a str, name: &str) -> anyhow::Result<&'a str> {
    let value = head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    value.with_context(|| format!("a reply has no {name}"))
}
