//! The gRPC API.

mod messages;
mod status;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::map_request;
use axum::routing::post;
use bytes::Bytes;
use ledger::Text;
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
use super::auth::{Caller, Role};
use super::body::{BATCH_BODY, ORDER_BODY, read_ahead, read_body};
use super::orders::{self, Headers, Ordered, answer_name, order_id};
use super::problem::Problem;
use crate::Failure;
use crate::entry::PassRequest;

/// Reflection needs no key, so it must not let a stranger fill the memory.
const MAX_QUESTION_BYTES: usize = 1024;
/// A line is far larger in an answer than in a request, so the bytes alone would not bound an answer.
const MAX_BATCH_LINES: usize = 65_536;

type Answer<T> = Result<Response<T>, Status>;

/// How a call is let in.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Order,
    Batch,
    Other,
}

pub fn is_call(request: &axum::extract::Request) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

pub fn routes(api: Arc<Api>) -> axum::Router {
    let orders = |kind| post(move |State(api), request| answer(api, kind, request));
    let reflection = || Reflection::configure().register_encoded_file_descriptor_set(api::DESCRIPTORS);
    let v1 = reflection().build_v1().expect("the descriptors compiled");
    let v1alpha = reflection().build_v1alpha().expect("the descriptors compiled");
    axum::Router::new()
        .route_service("/grpc.reflection.v1.ServerReflection/{call}", v1.max_decoding_message_size(MAX_QUESTION_BYTES))
        .route_service(
            "/grpc.reflection.v1alpha.ServerReflection/{call}",
            v1alpha.max_decoding_message_size(MAX_QUESTION_BYTES),
        )
        .route_layer(map_request(async |request: axum::extract::Request| {
            request.map(|body| read_ahead(body, ORDER_BODY))
        }))
        .route(&format!("/{SERVICE_NAME}/PlaceOrders"), orders(Kind::Batch))
        .route(&format!("/{SERVICE_NAME}/PlaceOrder"), orders(Kind::Order))
        .route(&format!("/{SERVICE_NAME}/{{call}}"), orders(Kind::Other))
        .with_state(api)
}

/// Checks the caller before it reads the message, and reads that within the same limits as HTTP does.
async fn answer(api: Arc<Api>, kind: Kind, request: axum::extract::Request) -> axum::response::Response {
    let ((mut head, body), start) = (request.into_parts(), Instant::now());
    let limit = if kind == Kind::Batch { BATCH_BODY } else { ORDER_BODY };
    let admitted = async { Ok::<_, Problem>((api.admit(kind, &head.headers).await?, read_body(body, limit).await?)) };
    match admitted.await {
        Ok((caller, message)) => {
            head.extensions.insert((caller, start));
            let mut server = OrdersServer::from_arc(api).accept_compressed(Gzip).max_decoding_message_size(limit.bytes);
            let Ok(response) = server.call(axum::extract::Request::from_parts(head, Body::from(message))).await;
            response.map(Body::new)
        }
        Err(problem) => Status::from(problem).into_http(),
    }
}

/// Who is calling, when the call came, and its message.
fn unpack<T>(mut request: Request<T>) -> (Caller, Instant, T) {
    let (caller, start) = request.extensions_mut().remove().expect("`answer` notes them");
    (caller, start, request.into_inner())
}

/// What one order has as a field, it may have as metadata in its place.
fn merge(field: &mut Option<String>, name: &str, metadata: Option<Text>) -> Result<(), Invalid> {
    let differs = metadata.is_some_and(|value| *field.get_or_insert_with(|| value.to_string()) != value);
    if differs { Err(Invalid::new(name, "differs from the one in the call's metadata")) } else { Ok(()) }
}

impl Api {
    async fn admit(&self, kind: Kind, headers: &HeaderMap) -> Result<Caller, Problem> {
        match kind {
            Kind::Order => self.admit_order(headers).await,
            Kind::Batch => {
                self.doorman.admit(headers, Role::Server).await.and_then(|caller| self.check_room().map(|()| caller))
            }
            Kind::Other => self.doorman.admit(headers, Role::Buyer).await,
        }
    }

    /// Refusing a batch's orders one by one takes a good part of the time that making them would.
    fn check_room(&self) -> Result<(), Problem> {
        if self.router.is_any_full() { Err(Failure::Overloaded.into()) } else { Ok(()) }
    }

    async fn place_one(&self, request: Request<api::PlaceOrderRequest>) -> Result<api::PlaceOrderResponse, Problem> {
        let Headers { key, pass } = Headers::of(request.metadata().as_ref())?;
        let (caller, start, api::PlaceOrderRequest { sale, order }) = unpack(request);
        let mut order = order.ok_or_else(|| Invalid::required("order"))?;
        merge(&mut order.idempotency_key, "idempotency_key", key)?;
        merge(&mut order.pass, "pass", pass)?;
        let answer = async { self.place(&caller, &sale, &messages::asked(&caller, order)?, start).await }.await;
        self.router.note_answers(&sale, answer_name(&answer), 1, start.elapsed());
        let Ordered { order, replayed } = answer?;
        Ok(api::PlaceOrderResponse { order: Some(messages::order(&order)), replayed })
    }

    async fn place_all(&self, request: Request<api::PlaceOrdersRequest>) -> Result<api::PlaceOrdersResponse, Problem> {
        // Many batches may have come in while this one did.
        self.check_room()?;
        match Headers::of(request.metadata().as_ref())? {
            Headers { key: Some(_), .. } => {
                Err(Invalid::new("idempotency-key", "is for one order. Give each its own `idempotency_key`"))
            }
            Headers { pass: Some(_), .. } => {
                Err(Invalid::new("stockade-pass", "is for one order. Give each its own `pass`"))
            }
            _ => Ok(()),
        }?;
        let (caller, start, api::PlaceOrdersRequest { sale, orders }) = unpack(request);
        check_sale_id(&sale)?;
        if !(1..=MAX_BATCH_ORDERS).contains(&orders.len()) {
            let problem = format_args!("must have 1 to {MAX_BATCH_ORDERS} entries, not {}", orders.len());
            return Err(Invalid::new("orders", problem).into());
        }
        let results = Mutex::new(vec![("", Bytes::new()); orders.len()]);
        let settle = |at: usize, answer| results.lock()[at] = (answer_name(&answer), messages::result(answer));
        let (mut asked, mut lines) = (Vec::with_capacity(orders.len()), 0);
        for (at, order) in orders.into_iter().enumerate() {
            let order = messages::decode_asked(&caller, order).map_err(|problem| settle(at, Err(problem))).ok();
            lines += order.as_ref().map_or(0, |order| order.request.purchase.asks().len());
            if lines > MAX_BATCH_LINES {
                return Err(
                    Invalid::new("orders", format_args!("must have at most {MAX_BATCH_LINES} lines in all")).into()
                );
            }
            asked.push(order);
        }
        let purchases: Vec<_> =
            (0..).zip(&asked).filter_map(|(at, asked)| Some((at, &asked.as_ref()?.request))).collect();
        let settled = |at: usize, outcome| settle(at, asked[at].as_ref().expect("it was placed").answer(outcome));
        self.router.place_all(&sale, purchases, start, settled).await?;
        let (answers, results): (Vec<_>, _) = results.into_inner().into_iter().unzip();
        for run in answers.chunk_by(|one, other| one == other) {
            self.router.note_answers(&sale, run[0], run.len() as u64, start.elapsed());
        }
        Ok(api::PlaceOrdersResponse { results })
    }

    async fn list_page(&self, request: Request<api::ListOrdersRequest>) -> Result<api::ListOrdersResponse, Problem> {
        let (caller, _, api::ListOrdersRequest { sale, buyer, status, limit, after }) = unpack(request);
        let (status, after) =
            (status.map(messages::status).transpose()?, Some(&*after).filter(|after| !after.is_empty()));
        let filter = orders::filter(buyer.map(Into::into), status, limit.map(Into::into), after)?;
        let page = self.list(&caller, &sale, filter).await?;
        let next = orders::cursor(&page).unwrap_or_default();
        Ok(api::ListOrdersResponse { orders: page.orders.iter().map(messages::order).collect(), next })
    }

    async fn take_step<T>(
        &self,
        request: Request<T>,
        read: fn(T) -> (String, Result<Step, Invalid>),
    ) -> Answer<api::Order> {
        let (caller, start, message) = unpack(request);
        let (id, step) = read(message);
        let order = self.step(&caller, order_id(&id)?, step.map_err(Problem::from)?, start).await?;
        Ok(Response::new(messages::order(&order)))
    }
}

#[tonic::async_trait]
impl Orders for Api {
    async fn place_order(&self, request: Request<api::PlaceOrderRequest>) -> Answer<api::PlaceOrderResponse> {
        Ok(Response::new(self.place_one(request).await?))
    }

    async fn place_orders(&self, request: Request<api::PlaceOrdersRequest>) -> Answer<api::PlaceOrdersResponse> {
        Ok(Response::new(self.place_all(request).await?))
    }

    async fn get_order(&self, request: Request<api::GetOrderRequest>) -> Answer<api::Order> {
        let (caller, start, api::GetOrderRequest { id }) = unpack(request);
        Ok(Response::new(messages::order(&*self.read(&caller, order_id(&id)?, start).await?)))
    }

    async fn list_orders(&self, request: Request<api::ListOrdersRequest>) -> Answer<api::ListOrdersResponse> {
        Ok(Response::new(self.list_page(request).await?))
    }

    async fn confirm_order(&self, request: Request<api::ConfirmOrderRequest>) -> Answer<api::Order> {
        self.take_step(request, |call| (call.id, orders::confirm(call.reference.map(Into::into)))).await
    }

    async fn cancel_order(&self, request: Request<api::CancelOrderRequest>) -> Answer<api::Order> {
        self.take_step(request, |call| (call.id, Ok(Step::Cancel))).await
    }

    async fn extend_order(&self, request: Request<api::ExtendOrderRequest>) -> Answer<api::Order> {
        self.take_step(request, |call| (call.id, messages::extend(call.expires_at))).await
    }

    async fn refund_order(&self, request: Request<api::RefundOrderRequest>) -> Answer<api::Order> {
        self.take_step(request, |call| (call.id, Ok(Step::Refund { restock: call.restock }))).await
    }

    async fn get_pass(&self, request: Request<api::GetPassRequest>) -> Answer<api::GetPassResponse> {
        let (caller, start, api::GetPassRequest { sale, buyer, ticket, solution, region }) = unpack(request);
        let buyer = caller.buying_for(messages::named(&buyer))?;
        let request = PassRequest {
            buyer,
            is_vouched_for: caller.has_key(),
            ticket,
            solution,
            region: caller.choosing(region.map(Text::from))?,
        };
        Ok(Response::new(messages::entered(self.enter(&caller, &sale, &request, start).await?)))
    }
}
