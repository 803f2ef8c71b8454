//! As much of HTTP/1.1 as it takes to post to one server over a lasting connection.

use std::io::{self, BufRead, BufReader, Error, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

pub struct Client<'a> {
    pub address: &'a str,
    timeout: Duration,
    connection: Option<BufReader<TcpStream>>,
}

impl<'a> Client<'a> {
    pub fn new(address: &'a str, timeout: Duration) -> Self {
        Self { address, timeout, connection: None }
    }

    /// The answer's body, if its status is a success. Each of `headers` ends in CRLF.
    pub fn post(&mut self, path: &str, headers: &str, body: &str) -> io::Result<String> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect()?,
        };
        let (host, length) = (self.address, body.len());
        let request = format!(
            "POST {path} HTTP/1.1\r\nHost: {host}\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
        );
        connection.get_mut().write_all(request.as_bytes())?;
        let status = read_line(&mut connection)?;
        let answer = read_after_status(&mut connection)?;
        self.connection = Some(connection);
        if status.starts_with("http/1.1 2") {
            Ok(answer)
        } else {
            Err(Error::other(format!("{} {answer}", status.trim())))
        }
    }

    fn connect(&self) -> io::Result<BufReader<TcpStream>> {
        let stream = TcpStream::connect(self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(self.timeout))?;
        Ok(BufReader::new(stream))
    }
}

fn read_after_status(connection: &mut impl BufRead) -> io::Result<String> {
    let (mut length, mut is_chunked) = (0, false);
    while let Some((name, value)) = read_line(connection)?.split_once(':') {
        match name {
            "content-length" => length = value.trim().parse().map_err(Error::other)?,
            "transfer-encoding" => is_chunked = true,
            _ => {}
        }
    }
    let mut body = Vec::new();
    connection.take(length).read_to_end(&mut body)?;
    while is_chunked {
        let size = u64::from_str_radix(read_line(connection)?.trim(), 16).map_err(Error::other)?;
        connection.take(size).read_to_end(&mut body)?;
        read_line(connection)?;
        is_chunked = size > 0;
    }
    String::from_utf8(body).map_err(Error::other)
}

/// In lower case.
fn read_line(connection: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    if connection.read_line(&mut line)? == 0 {
        return Err(Error::other("the connection was closed"));
    }
    line.make_ascii_lowercase();
    Ok(line)
}
