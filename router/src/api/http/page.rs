//! An answer that is made once and sent to many.

use std::io::Read;
use std::sync::OnceLock;

use axum::body::Body;
use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH, VARY};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::GzEncoder;
use siphasher::sip::SipHasher13;

const WORTH_COMPRESSING_BYTES: usize = 1024;

pub struct Page {
    pub body: Bytes,
    pub etag: HeaderValue,
    gzipped: OnceLock<Bytes>,
}

/// The elements of a header that is a list.
fn elements(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let elements = headers.get_all(name).into_iter().flat_map(|header| header.as_bytes().split(|byte| *byte == b','));
    elements.map(<[u8]>::trim_ascii)
}

pub fn tags(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    elements(headers, name).map(|tag| tag.strip_prefix(b"W/").unwrap_or(tag))
}

fn accepts_gzip(request: &HeaderMap) -> bool {
    elements(request, ACCEPT_ENCODING).any(|element| {
        let mut parts = element.split(|byte| *byte == b';').map(<[u8]>::trim_ascii);
        // A weight of zero forbids it.
        parts.next().is_some_and(|coding| coding.eq_ignore_ascii_case(b"gzip"))
            && parts.next().is_none_or(|weight| weight.iter().any(|digit| (b'1'..=b'9').contains(digit)))
    })
}

impl Page {
    /// Its `ETag` is this prefix and a hash of it.
    pub fn new(body: Vec<u8>, tag_prefix: &str) -> Self {
        let etag = format!("\"{tag_prefix}{:x}\"", SipHasher13::new().hash(&body));
        Self {
            body: body.into(),
            etag: etag.try_into().expect("a tag is digits, dots and quotes"),
            gzipped: OnceLock::new(),
        }
    }

    fn is_large(&self) -> bool {
        self.body.len() > WORTH_COMPRESSING_BYTES
    }

    /// For JSON that changes by the second.
    pub fn reply_to(&self, request: &HeaderMap, is_public: bool) -> Response {
        let policy = if is_public { "public, max-age=1" } else { "private, no-cache" };
        let vary = if self.is_large() { "authorization, accept-encoding" } else { "authorization" };
        let headers = [(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, policy), (VARY, vary)];
        let headers = HeaderMap::from_iter(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        self.reply_with(request, headers, Compression::fast())
    }

    pub fn reply_with(&self, request: &HeaderMap, mut headers: HeaderMap, level: Compression) -> Response {
        let (status, body) = if tags(request, IF_NONE_MATCH).any(|tag| tag == self.etag.as_bytes() || tag == b"*") {
            (StatusCode::NOT_MODIFIED, Bytes::new())
        } else if self.is_large() && accepts_gzip(request) {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            (StatusCode::OK, self.gzipped(level).clone())
        } else {
            (StatusCode::OK, self.body.clone())
        };
        headers.insert(ETAG, self.etag.clone());
        let mut response = Response::new(Body::from(body));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        response
    }

    fn gzipped(&self, level: Compression) -> &Bytes {
        self.gzipped.get_or_init(|| {
            let mut bytes = Vec::new();
            GzEncoder::new(&*self.body, level).read_to_end(&mut bytes).expect("memory can be read");
            bytes.into()
        })
    }
}
