//! The gRPC API.

mod messages;
mod status;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::routing::post;
use bytes::Bytes;
use ledger::input::{Invalid, check_sale_id};
use ledger::shard::Step;
use parking_lot::Mutex;
use proto::api::orders_server::{Orders, OrdersServer, SERVICE_NAME};
use proto::api::{self, MAX_BATCH_ORDERS};
use tokio::time::Instant;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::codegen::Service;
use tonic::{Request, Response, Status};
use tonic_reflection::server::Builder as Reflection;

use super::Api;
use super::auth::Caller;
use super::body::{BATCH_BODY, BodyLimit, ORDER_BODY, read_body};
use super::orders::{self, Ordered, key_in, order_id};
use super::problem::Problem;

/// Reflection needs no key, so it must not let a stranger fill the memory.
const MAX_QUESTION_BYTES: usize = 1024;
/// A line is far larger in an answer than in a request, so the bytes alone would not bound an answer.
const MAX_BATCH_LINES: usize = 65_536;

type Answer<T> = Result<Response<T>, Status>;

pub fn routes(api: Arc<Api>) -> axum::Router {
    let orders = |limit| post(move |State(api), request| answer(api, limit, request));
    let reflection = || Reflection::configure().register_encoded_file_descriptor_set(api::DESCRIPTORS);
    let v1 = reflection().build_v1().expect("the descriptors compiled");
    let v1alpha = reflection().build_v1alpha().expect("the descriptors compiled");
    axum::Router::new()
        .route(&format!("/{SERVICE_NAME}/PlaceOrders"), orders(BATCH_BODY))
        .route(&format!("/{SERVICE_NAME}/{{call}}"), orders(ORDER_BODY))
        .route_service("/grpc.reflection.v1.ServerReflection/{call}", v1.max_decoding_message_size(MAX_QUESTION_BYTES))
        .route_service(
            "/grpc.reflection.v1alpha.ServerReflection/{call}",
            v1alpha.max_decoding_message_size(MAX_QUESTION_BYTES),
        )
        .with_state(api)
}

/// Checks the caller before it reads the message, and reads that within the same limits as HTTP does.
async fn answer(api: Arc<Api>, limit: BodyLimit, request: axum::extract::Request) -> axum::response::Response {
    let (mut head, body) = request.into_parts();
    head.extensions.insert(Instant::now());
    let message = match api.admit(&head.headers, Caller::Server) {
        Ok(_) => read_body(body, limit).await,
        Err(problem) => Err(problem),
    };
    match message {
        Ok(message) => {
            let mut server = OrdersServer::from_arc(api).accept_compressed(Gzip).max_decoding_message_size(limit.bytes);
            let Ok(response) = server.call(axum::extract::Request::from_parts(head, Body::from(message))).await;
            response.map(Body::new)
        }
        Err(problem) => Status::from(problem).into_http(),
    }
}

fn start_of<T>(request: &Request<T>) -> Instant {
    *request.extensions().get().expect("`answer` notes it")
}

fn checked(sale: &str) -> Result<&str, Problem> {
    check_sale_id(sale)?;
    Ok(sale)
}

impl Api {
    async fn place(&self, request: Request<api::PlaceOrderRequest>) -> Result<api::PlaceOrderResponse, Problem> {
        let (start, key) = (start_of(&request), key_in(request.metadata().as_ref())?);
        let api::PlaceOrderRequest { sale, order } = request.into_inner();
        let mut order = order.ok_or_else(|| Invalid::required("order"))?;
        if key.is_some_and(|key| *order.idempotency_key.get_or_insert_with(|| key.to_string()) != key) {
            return Err(Invalid::new("idempotency_key", "differs from the metadata `idempotency-key`").into());
        }
        let asked = messages::asked(order)?;
        let Ordered { order, replayed } =
            asked.answer(self.router.place(checked(&sale)?, &asked.purchase, start).await)?;
        Ok(api::PlaceOrderResponse { order: Some(messages::order(&order)), replayed })
    }

    async fn place_all(&self, request: Request<api::PlaceOrdersRequest>) -> Result<api::PlaceOrdersResponse, Problem> {
        let start = start_of(&request);
        if key_in(request.metadata().as_ref())?.is_some() {
            return Err(Invalid::new("idempotency-key", "is for one order. Give each its own `idempotency_key`").into());
        }
        let api::PlaceOrdersRequest { sale, orders } = request.into_inner();
        if !(1..=MAX_BATCH_ORDERS).contains(&orders.len()) {
            let problem = format_args!("must have 1 to {MAX_BATCH_ORDERS} entries, not {}", orders.len());
            return Err(Invalid::new("orders", problem).into());
        }
        let results = Mutex::new(vec![Bytes::new(); orders.len()]);
        let settle = |at: usize, answer| results.lock()[at] = messages::result(answer);
        let (mut asked, mut lines) = (Vec::with_capacity(orders.len()), 0);
        for (at, order) in orders.into_iter().enumerate() {
            let order = messages::decode_asked(order).map_err(|problem| settle(at, Err(problem))).ok();
            lines += order.as_ref().map_or(0, |order| order.purchase.asks().len());
            if lines > MAX_BATCH_LINES {
                return Err(
                    Invalid::new("orders", format_args!("must have at most {MAX_BATCH_LINES} lines in all")).into()
                );
            }
            asked.push(order);
        }
        let purchases: Vec<_> =
            (0..).zip(&asked).filter_map(|(at, asked)| Some((at, asked.as_ref()?.purchase.clone()))).collect();
        let settled = |at: usize, outcome| settle(at, asked[at].as_ref().expect("it was placed").answer(outcome));
        self.router.place_all(checked(&sale)?, purchases, start, settled).await?;
        Ok(api::PlaceOrdersResponse { results: results.into_inner() })
    }

    async fn list(&self, request: api::ListOrdersRequest) -> Result<api::ListOrdersResponse, Problem> {
        let api::ListOrdersRequest { sale, buyer, status, limit, after } = request;
        let (status, after) =
            (status.map(messages::status).transpose()?, Some(&*after).filter(|after| !after.is_empty()));
        let filter = orders::filter(buyer.map(Into::into), status, limit.map(Into::into), after)?;
        let page = self.router.list_orders(checked(&sale)?, filter).await?;
        let next = orders::cursor(&page).unwrap_or_default();
        Ok(api::ListOrdersResponse { orders: page.orders.iter().map(messages::order).collect(), next })
    }

    async fn step<T>(&self, request: Request<T>, read: fn(T) -> (String, Result<Step, Invalid>)) -> Answer<api::Order> {
        let (start, (id, step)) = (start_of(&request), read(request.into_inner()));
        let order = self.router.step(order_id(&id)?, step.map_err(Problem::from)?, start).await;
        Ok(Response::new(messages::order(&*order.map_err(Problem::from)?)))
    }
}

#[tonic::async_trait]
impl Orders for Api {
    async fn place_order(&self, request: Request<api::PlaceOrderRequest>) -> Answer<api::PlaceOrderResponse> {
        Ok(Response::new(self.place(request).await?))
    }

    async fn place_orders(&self, request: Request<api::PlaceOrdersRequest>) -> Answer<api::PlaceOrdersResponse> {
        Ok(Response::new(self.place_all(request).await?))
    }

    async fn get_order(&self, request: Request<api::GetOrderRequest>) -> Answer<api::Order> {
        let order = self.router.read_order(order_id(&request.get_ref().id)?, start_of(&request)).await;
        Ok(Response::new(messages::order(&*order.map_err(Problem::from)?)))
    }

    async fn list_orders(&self, request: Request<api::ListOrdersRequest>) -> Answer<api::ListOrdersResponse> {
        Ok(Response::new(self.list(request.into_inner()).await?))
    }

    async fn confirm_order(&self, request: Request<api::ConfirmOrderRequest>) -> Answer<api::Order> {
        self.step(request, |call| (call.id, orders::confirm(call.reference.map(Into::into)))).await
    }

    async fn cancel_order(&self, request: Request<api::CancelOrderRequest>) -> Answer<api::Order> {
        self.step(request, |call| (call.id, Ok(Step::Cancel))).await
    }

    async fn extend_order(&self, request: Request<api::ExtendOrderRequest>) -> Answer<api::Order> {
        self.step(request, |call| (call.id, messages::extend(call.expires_at))).await
    }

    async fn refund_order(&self, request: Request<api::RefundOrderRequest>) -> Answer<api::Order> {
        self.step(request, |call| (call.id, Ok(Step::Refund { restock: call.restock }))).await
    }
}
