//! As much HTTP as git speaks, one request to a connection.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;

pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) query: String,
    /// Without transfer or content encoding.
    pub(crate) body: Vec<u8>,
    headers: HashMap<String, String>,
}

impl Request {
    pub(crate) fn read(stream: &mut impl BufRead) -> Result<Self> {
        let first = line(stream)?;
        let mut words = first.split(' ');
        let (method, target) = words.next().zip(words.next()).context("malformed request line")?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut headers = HashMap::new();
        while let Some((name, value)) = line(stream)?.split_once(':') {
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let mut request = Self { method: method.into(), path: path.into(), query: query.into(), body: vec![], headers };
        request.body = request.read_body(stream)?;
        Ok(request)
    }

    /// Takes the name in lower case. A missing header is empty.
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn read_body(&self, stream: &mut impl BufRead) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        if self.header("transfer-encoding") == "chunked" {
            loop {
                let size = u64::from_str_radix(&line(stream)?, 16)?;
                stream.take(size).read_to_end(&mut body)?;
                line(stream)?;
                if size == 0 {
                    break;
                }
            }
        } else {
            stream.take(self.header("content-length").parse().unwrap_or(0)).read_to_end(&mut body)?;
        }
        if self.header("content-encoding") != "gzip" {
            return Ok(body);
        }
        let mut plain = Vec::new();
        GzDecoder::new(body.as_slice()).read_to_end(&mut plain)?;
        Ok(plain)
    }
}

/// Turns a CGI program's output into a response.
pub(super) fn response_from_cgi(output: &[u8]) -> Result<Vec<u8>> {
    let end = position(output, b"\r\n\r\n").context("the CGI program wrote no headers")?;
    let (head, body) = (str::from_utf8(&output[..end])?, &output[end + 4..]);
    let status = head.lines().find_map(|line| line.strip_prefix("Status: ")).unwrap_or("200 OK");
    let mut response = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
    for header in head.lines().filter(|line| !line.starts_with("Status:") && !line.starts_with("Content-Length:")) {
        response.extend([header, "\r\n"]);
    }
    Ok([response.as_bytes(), b"\r\n", body].concat())
}

pub(super) fn position(bytes: &[u8], needle: &[u8]) -> Option<usize> {
    bytes.windows(needle.len()).position(|window| window == needle)
}

fn line(stream: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    ensure!(stream.read_line(&mut line)? > 0, "the request ends early");
    Ok(line.trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn a_chunked_and_compressed_body_is_decoded() {
        let mut packed = Vec::new();
        GzEncoder::new(&b"command=fetch"[..], Compression::fast()).read_to_end(&mut packed).unwrap();
        let mut wire = b"POST /r?a=b HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Encoding: gzip\r\n\r\n".to_vec();
        for chunk in packed.chunks(17).chain([&[][..]]) {
            wire.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        let request = Request::read(&mut wire.as_slice()).unwrap();
        assert_eq!((&*request.path, &*request.query, &*request.body), ("/r", "a=b", &b"command=fetch"[..]));
    }
}
