//! An answer that is made once and sent to many.

use std::io::Read;
use std::sync::OnceLock;

use axum::body::Body;
use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, ETAG, IF_NONE_MATCH, VARY};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::GzEncoder;
use siphasher::sip::SipHasher13;

use super::json;

const WORTH_COMPRESSING_BYTES: usize = 1024;

pub struct Page {
    pub json: Bytes,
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
    pub fn new(json: Vec<u8>, tag_prefix: &str) -> Self {
        let etag = format!("\"{tag_prefix}{:x}\"", SipHasher13::new().hash(&json));
        Self {
            json: json.into(),
            etag: etag.try_into().expect("a tag is digits, dots and quotes"),
            gzipped: OnceLock::new(),
        }
    }

    pub fn reply_to(&self, request: &HeaderMap, is_public: bool) -> Response {
        let is_large = self.json.len() > WORTH_COMPRESSING_BYTES;
        let mut response = if tags(request, IF_NONE_MATCH).any(|tag| tag == self.etag.as_bytes() || tag == b"*") {
            json::reply_with(StatusCode::NOT_MODIFIED, Body::empty())
        } else if is_large && accepts_gzip(request) {
            let mut response = json::reply_with(StatusCode::OK, self.gzipped().clone().into());
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            response
        } else {
            json::reply_with(StatusCode::OK, self.json.clone().into())
        };
        let policy = if is_public { "public, max-age=1" } else { "private, no-cache" };
        let vary = if is_large { "authorization, accept-encoding" } else { "authorization" };
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static(policy));
        response.headers_mut().insert(VARY, HeaderValue::from_static(vary));
        response.headers_mut().insert(ETAG, self.etag.clone());
        response
    }

    fn gzipped(&self) -> &Bytes {
        self.gzipped.get_or_init(|| {
            let mut bytes = Vec::new();
            GzEncoder::new(&*self.json, Compression::fast()).read_to_end(&mut bytes).expect("memory can be read");
            bytes.into()
        })
    }
}
