//! One connection's way of ordering: one order a call over HTTP, or a batch over gRPC.

use std::borrow::Cow;
use std::fmt::Write;

use anyhow::{Context, Result};
use bytes::{Bytes, BytesMut};
use prost::Message;
use proto::api::orders_client::OrdersClient;
use proto::api::{Ask, NewOrder, PlaceOrdersRequest, Problem};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use tonic::transport::Channel;

use crate::client::Client;

pub const SKU: &str = "unit";

/// An error's `code`, or `created`, `replayed` or `no_answer`.
pub type Answer = Cow<'static, str>;

pub enum Caller {
    Http,
    Grpc(OrdersClient<Channel>),
}

/// An `OrderResult` without its order, which a rehearsal has no use for.
#[derive(Message)]
struct Verdict {
    #[prost(message, boxed, tag = "2")]
    problem: Option<Box<Problem>>,
    #[prost(bool, tag = "3")]
    replayed: bool,
}

impl Caller {
    /// Gives an answer for each buyer.
    pub async fn order(&mut self, client: &Client, sale: &str, buyers: &[u64]) -> Vec<Answer> {
        let answers = match self {
            Self::Http => order_one(client, sale, buyers[0]).await.map(|answer| vec![answer]),
            Self::Grpc(orders) => order_all(orders, client, sale, buyers).await,
        };
        let answers = answers.ok().filter(|answers| answers.len() == buyers.len());
        answers.unwrap_or_else(|| vec!["no_answer".into(); buyers.len()])
    }
}

async fn order_one(client: &Client, sale: &str, buyer: u64) -> Result<Answer> {
    let request = client.sale(Method::POST, sale, "/orders")?.header(CONTENT_TYPE, "application/json");
    let body = format!(r#"{{"buyer":"buyer-{buyer}","items":[{{"sku":"{SKU}"}}]}}"#);
    let response = request.header("Idempotency-Key", buyer).body(body).send().await?;
    let (status, body) = (response.status().as_u16(), response.bytes().await?);
    Ok(match status {
        201 => "created".into(),
        200 => "replayed".into(),
        _ => {
            serde_json::from_slice::<Value>(&body)?["code"].as_str().context("not a router's answer")?.to_owned().into()
        }
    })
}

async fn order_all(
    orders: &mut OrdersClient<Channel>,
    client: &Client,
    sale: &str,
    buyers: &[u64],
) -> Result<Vec<Answer>> {
    let mut order = NewOrder { items: vec![Ask { sku: SKU.into(), quantity: None }], ..NewOrder::default() };
    let (mut request, mut bytes) =
        (PlaceOrdersRequest { sale: sale.into(), orders: Vec::new() }, BytesMut::with_capacity(64 * buyers.len()));
    for buyer in buyers {
        let key = order.idempotency_key.get_or_insert_default();
        key.clear();
        write!(key, "{buyer}")?;
        order.buyer.clear();
        order.buyer.extend(["buyer-", key]);
        order.encode(&mut bytes)?;
        request.orders.push(bytes.split().freeze());
    }
    let answer = |result: Bytes| {
        Ok(match Verdict::decode(&*result)? {
            Verdict { problem: Some(problem), .. } => problem.code.into(),
            Verdict { replayed, .. } => if replayed { "replayed" } else { "created" }.into(),
        })
    };
    match orders.place_orders(client.grpc_request(request)?).await {
        Ok(response) => response.into_inner().results.into_iter().map(answer).collect(),
        Err(status) => {
            let code = status.metadata().get("stockade-code").context("not a router's answer")?.to_str()?;
            Ok(vec![code.to_owned().into(); buyers.len()])
        }
    }
}
