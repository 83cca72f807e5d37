//! The public gRPC API, generated from `stockade/v1/orders.proto`.

use bytes::Bytes;
pub use prost_types::Timestamp;

tonic::include_proto!("stockade.v1");

/// For server reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/orders.descriptors"));

pub const MAX_BATCH_ORDERS: usize = 8192;

/// With a key or a buyer token.
pub fn with_bearer<T>(bearer: &str, message: T) -> anyhow::Result<tonic::Request<T>> {
    let mut request = tonic::Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {bearer}").try_into()?);
    Ok(request)
}

/// The same bytes as the message of this name, with each [`NewOrder`] left encoded. So a batch is unpacked no
/// further than its limits, and an order that can't be read fails alone.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PlaceOrdersRequest {
    #[prost(string, tag = "1")]
    pub sale: String,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub orders: Vec<Bytes>,
}

/// Likewise, with each [`OrderResult`] encoded as soon as it is known. Thousands of them, unpacked, outgrow any cache.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PlaceOrdersResponse {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub results: Vec<Bytes>,
}
