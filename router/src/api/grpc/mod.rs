//! The gRPC API.

mod messages;
mod status;

use std::sync::Arc;

use bytes::Bytes;
use ledger::input::{Invalid, check_sale_id};
use ledger::shard::Step;
use parking_lot::Mutex;
use proto::api::orders_server::{Orders, OrdersServer, SERVICE_NAME};
use proto::api::{self, MAX_BATCH_ORDERS};
use tokio::time::Instant;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status};

use super::Api;
use super::auth::Caller;
use super::orders::{self, ARRIVAL, MAX_ORDER_BYTES, Ordered, key_in, order_id};
use super::problem::{Code, Problem};

const MAX_BATCH_BYTES: usize = 16 << 20;
/// A line is far larger in an answer than in a request, so the bytes alone would not bound an answer.
const MAX_BATCH_LINES: usize = 65_536;

type Answer<T> = Result<Response<T>, Status>;

pub fn routes(api: Arc<Api>) -> axum::Router {
    let orders = |max_bytes| {
        let (server, api) = (OrdersServer::from_arc(api.clone()).max_decoding_message_size(max_bytes), api.clone());
        // It runs before the message is read, so a stranger's is not.
        InterceptedService::new(server, move |mut request: Request<()>| {
            api.admit(request.metadata().as_ref(), Caller::Server)?;
            request.extensions_mut().insert(Instant::now());
            Ok(request)
        })
    };
    let reflection =
        || tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(api::DESCRIPTORS);
    let (v1, v1alpha) =
        reflection().build_v1().ok().zip(reflection().build_v1alpha().ok()).expect("the descriptors compiled");
    axum::Router::new()
        .route_service(&format!("/{SERVICE_NAME}/PlaceOrders"), orders(MAX_BATCH_BYTES))
        .route_service(&format!("/{SERVICE_NAME}/{{call}}"), orders(MAX_ORDER_BYTES))
        .route_service("/grpc.reflection.v1.ServerReflection/{call}", v1)
        .route_service("/grpc.reflection.v1alpha.ServerReflection/{call}", v1alpha)
}

/// When a call began.
fn start_of<T>(request: &Request<T>) -> Result<Instant, Problem> {
    let start: &Instant = request.extensions().get().expect("every call is let in first");
    let late = || Problem::new(Code::InvalidRequest, format!("the message did not arrive within {ARRIVAL:?}"));
    (start.elapsed() < ARRIVAL).then_some(*start).ok_or_else(late)
}

fn checked(sale: &str) -> Result<&str, Problem> {
    check_sale_id(sale)?;
    Ok(sale)
}

impl Api {
    async fn place(&self, request: Request<api::PlaceOrderRequest>) -> Result<api::PlaceOrderResponse, Problem> {
        let (start, key) = (start_of(&request)?, key_in(request.metadata().as_ref())?);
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
        let start = start_of(&request)?;
        if key_in(request.metadata().as_ref())?.is_some() {
            return Err(Invalid::new("idempotency-key", "is for one order. Give each its own `idempotency_key`").into());
        }
        let api::PlaceOrdersRequest { sale, orders } = request.into_inner();
        if !(1..=MAX_BATCH_ORDERS).contains(&orders.len()) {
            let problem = format_args!("must have 1 to {MAX_BATCH_ORDERS} entries, not {}", orders.len());
            return Err(Invalid::new("orders", problem).into());
        }
        let asked: Vec<_> = orders.into_iter().map(messages::decode_asked).collect();
        let lines: usize = asked.iter().flatten().map(|asked| asked.purchase.asks().len()).sum();
        if lines > MAX_BATCH_LINES {
            let problem = format_args!("have {lines} lines in all, and the limit is {MAX_BATCH_LINES}");
            return Err(Invalid::new("orders", problem).into());
        }

        let results = Mutex::new(vec![Bytes::new(); asked.len()]);
        let settle = |at: usize, answer| results.lock()[at] = messages::result(answer);
        let asked: Vec<_> =
            (0..).zip(asked).map(|(at, asked)| asked.map_err(|problem| settle(at, Err(problem))).ok()).collect();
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
        let (start, (id, step)) = (start_of(&request)?, read(request.into_inner()));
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
        let order = self.router.read_order(order_id(&request.get_ref().id)?, start_of(&request)?).await;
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
