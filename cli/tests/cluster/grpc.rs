//! The gRPC API, beside the HTTP API on the same port.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::stream;
use prost::Message;
use proto::api::order_result::Outcome;
use proto::api::orders_client::OrdersClient;
use proto::api::*;
use serde_json::json;
use tonic::codec::CompressionEncoding;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Response, Status};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use crate::harness::{Api, Cluster, Output, Signal, crowd, order_of};

struct Grpc {
    channel: Channel,
    key: String,
    compresses: bool,
}

impl Grpc {
    async fn to(api: &Api, key: &str) -> Self {
        Self {
            channel: Endpoint::new(api.url.clone()).unwrap().connect().await.unwrap(),
            key: key.into(),
            compresses: false,
        }
    }

    fn orders(&self) -> OrdersClient<Channel> {
        let orders = OrdersClient::new(self.channel.clone());
        if self.compresses { orders.send_compressed(CompressionEncoding::Gzip) } else { orders }
    }

    fn request<T>(&self, message: T) -> Request<T> {
        with_bearer(&self.key, message).unwrap()
    }

    async fn place(&self, order: NewOrder) -> Result<PlaceOrderResponse, Status> {
        let request = self.request(PlaceOrderRequest { sale: "s".into(), order: Some(order) });
        self.orders().place_order(request).await.map(Response::into_inner)
    }

    async fn place_all(&self, orders: &[NewOrder]) -> Result<Vec<OrderResult>, Status> {
        let orders = orders.iter().map(|order| order.encode_to_vec().into()).collect();
        let response =
            self.orders().place_orders(self.request(PlaceOrdersRequest { sale: "s".into(), orders })).await?;
        Ok(response.into_inner().results.into_iter().map(|result| OrderResult::decode(result).unwrap()).collect())
    }
}

fn one_unit(buyer: &str) -> NewOrder {
    let items = vec![Ask { sku: "A".into(), quantity: None }];
    NewOrder { idempotency_key: Some("key".into()), buyer: buyer.into(), items, ..NewOrder::default() }
}

#[track_caller]
fn problem<T: std::fmt::Debug>(answer: Result<T, Status>, code: Code, name: &str) -> Problem {
    let status = answer.unwrap_err();
    assert_eq!((status.code(), status.metadata().get("stockade-code").unwrap().to_str().unwrap()), (code, name));
    let details = tonic_types::Status::decode(status.details()).unwrap().details;
    assert_eq!(details[0].type_url, "type.googleapis.com/stockade.v1.Problem");
    let problem = Problem::decode(&*details[0].value).unwrap();
    assert_eq!(status.message(), format!("{name}: {}", problem.detail));
    problem
}

fn verdict(result: &OrderResult) -> &str {
    match result.outcome.as_ref().unwrap() {
        Outcome::Order(_) if result.replayed => "replayed",
        Outcome::Order(_) => "created",
        Outcome::Problem(problem) => &problem.code,
    }
}

fn order_in(result: &OrderResult) -> Option<&Order> {
    if let Some(Outcome::Order(order)) = &result.outcome { Some(order) } else { None }
}

#[tokio::test]
async fn an_order_is_the_same_through_both_apis() {
    let (cluster, api) = Cluster::start().await;
    api.put_sale(
        json!({"currency": "EUR", "per_buyer": 2, "items": [{"sku": "A", "name": "Äpfel", "price": 1.5, "stock": 9}]}),
    )
    .await;
    let grpc = Grpc::to(&api, &cluster.keys.server.current).await;
    let (items, metadata) =
        (vec![Ask { sku: "A".into(), quantity: Some(2) }], [("to".into(), "\"上海\"".into())].into());
    let asked = NewOrder { items, metadata, channel: Some("app".into()), ..one_unit("u") };
    let placed = grpc.place(asked.clone()).await.unwrap();
    let (order, id) = (placed.order.clone().unwrap(), || placed.order.clone().unwrap().id);
    assert_eq!(
        (placed.replayed, order.status(), order.total(), order.currency()),
        (false, OrderStatus::Held, "3.00", "EUR")
    );
    assert_eq!(order.items, [Line { sku: "A".into(), name: "Äpfel".into(), quantity: 2, price: Some("1.50".into()) }]);
    assert_eq!((order.channel(), &order.metadata), ("app", &asked.metadata));

    let same =
        json!({"buyer": "u", "items": [{"sku": "A", "quantity": 2}], "channel": "app", "metadata": {"to": "\"上海\""}});
    let replay = api.order("key", &same).await.is("200");
    let Timestamp { seconds, nanos } = order.created_at.unwrap();
    assert_eq!(replay.body["created_at"], format!("{:.3}", jiff::Timestamp::new(seconds, nanos).unwrap()));
    assert_eq!(replay.id(), id());
    assert_eq!(grpc.place(asked).await.unwrap(), PlaceOrderResponse { replayed: true, ..placed.clone() });

    let expires_at = Some(Timestamp { seconds: seconds + 1200, nanos: 5_000_000 });
    let extended = grpc.orders().extend_order(grpc.request(ExtendOrderRequest { id: id(), expires_at })).await;
    assert_eq!(extended.unwrap().into_inner(), Order { version: 2, expires_at, ..order });
    let confirm = ConfirmOrderRequest { id: id(), reference: Some("pay_1".into()) };
    let confirmed = grpc.orders().confirm_order(grpc.request(confirm)).await.unwrap().into_inner();
    assert_eq!((confirmed.reference(), confirmed.expires_at, confirmed.confirmed_at.is_some()), ("pay_1", None, true));
    let cancel = grpc.orders().cancel_order(grpc.request(CancelOrderRequest { id: id() })).await;
    assert_eq!(problem(cancel, Code::FailedPrecondition, "already_confirmed").order, Some(confirmed));
    grpc.orders().refund_order(grpc.request(RefundOrderRequest { id: id(), restock: true })).await.unwrap();
    let read = grpc.orders().get_order(grpc.request(GetOrderRequest { id: id() })).await.unwrap().into_inner();
    assert_eq!((read.status(), api.counts().await), (OrderStatus::Refunded, [9, 0, 0]));

    let others = [api.buy("v").await.id(), api.buy("w").await.id()];
    let mut list = ListOrdersRequest {
        sale: "s".into(),
        status: Some(OrderStatus::Held.into()),
        limit: Some(1),
        ..Default::default()
    };
    let first = grpc.orders().list_orders(grpc.request(list.clone())).await.unwrap().into_inner();
    list.after = first.next;
    let second = grpc.orders().list_orders(grpc.request(list)).await.unwrap().into_inner();
    assert_eq!(BTreeSet::from([&first.orders[0].id, &second.orders[0].id]), others.iter().collect());
    assert_eq!(second.next, "");
}

#[tokio::test]
async fn errors_have_the_codes_and_fields_of_http() {
    let (cluster, api) = Cluster::start().await;
    api.put_sale(json!({"per_buyer": 40, "items": [{"sku": "A", "name": "n".repeat(200), "stock": 40}]})).await;
    let grpc = Grpc::to(&api, &cluster.keys.admin.current).await;
    problem(Grpc::to(&api, "wrong").await.place(one_unit("u")).await, Code::Unauthenticated, "unauthenticated");
    problem(grpc.orders().place_orders(PlaceOrdersRequest::default()).await, Code::Unauthenticated, "unauthenticated");
    let none = NewOrder { items: vec![Ask { sku: "A".into(), quantity: Some(0) }], ..one_unit("u") };
    assert_eq!(problem(grpc.place(none).await, Code::InvalidArgument, "invalid_request").field(), "items[0].quantity");
    let unknown = grpc.orders().get_order(grpc.request(GetOrderRequest { id: "none".into() })).await;
    problem(unknown, Code::NotFound, "order_not_found");
    problem(grpc.place(one_unit(&"u".repeat(70_000))).await, Code::InvalidArgument, "too_large");

    let swollen = Grpc { compresses: true, ..Grpc::to(&api, &cluster.keys.server.current).await }
        .place(one_unit(&"u".repeat(1 << 20)))
        .await;
    assert_eq!(swollen.unwrap_err().code(), Code::ResourceExhausted);

    let mut keyed = grpc.request(PlaceOrderRequest {
        sale: "s".into(),
        order: Some(NewOrder { idempotency_key: None, ..one_unit("u") }),
    });
    keyed.metadata_mut().insert("idempotency-key", "key".parse().unwrap());
    assert_eq!(
        grpc.orders().place_order(keyed).await.unwrap().into_inner().order.unwrap().id,
        api.buy("u").await.is("200").id()
    );
    problem(grpc.place(NewOrder { allow_partial: true, ..one_unit("u") }).await, Code::InvalidArgument, "key_reused");

    crowd(39, 1, async |n| api.order(&n.to_string(), &order_of("u")).await.is("201")).await;
    let more = grpc.place(NewOrder { idempotency_key: None, ..one_unit("u") }).await;
    let limit = problem(more, Code::FailedPrecondition, "limit_reached");
    assert!(limit.shortened && limit.encoded_len() <= 4096, "{limit:?}");
    assert_eq!(limit.orders.last().unwrap().id, api.orders("").await[39]["id"]);
    let gone = problem(grpc.place(one_unit("v")).await, Code::FailedPrecondition, "all_held");
    assert_eq!((gone.status, gone.sku(), gone.retry_after_seconds), (409, "A", Some(2)));
}

#[tokio::test]
async fn a_full_batch_has_a_result_for_each_order_and_sells_every_unit() {
    let (cluster, api) = Cluster::start().await;
    api.open_sale(5000).await;
    let grpc = Grpc::to(&api, &cluster.keys.server.current).await;
    // All on one shard, so that they fill more than one entry, and units have to be brought.
    let mut orders: Vec<_> = cluster.buyers_on(2, MAX_BATCH_ORDERS + 1).iter().map(|buyer| one_unit(buyer)).collect();
    assert_eq!(problem(grpc.place_all(&orders).await, Code::InvalidArgument, "invalid_request").field(), "orders");
    let wide =
        NewOrder { items: (0..9).map(|n| Ask { sku: n.to_string(), quantity: None }).collect(), ..one_unit("u") };
    assert!(grpc.place_all(&vec![wide; MAX_BATCH_ORDERS]).await.unwrap_err().message().contains("at most 65536 lines"));
    assert_eq!(api.counts().await, [5000, 0, 0]);

    orders.pop();
    orders[1] = orders[0].clone();
    orders[2] = NewOrder { idempotency_key: None, ..orders[0].clone() };
    orders[3].buyer.clear();
    orders[4].items[0].sku = "B".into();
    orders[5].buyer = "u".repeat(70_000);
    let results = grpc.place_all(&orders).await.unwrap();
    let first: Vec<_> = results[..6].iter().map(verdict).collect();
    assert_eq!(first, ["created", "replayed", "limit_reached", "invalid_request", "item_not_found", "too_large"]);
    let count = |wanted| results.iter().filter(|result| verdict(result) == wanted).count();
    assert_eq!(
        (count("created"), count("all_held"), api.counts().await),
        (5000, MAX_BATCH_ORDERS - 5005, [0, 5000, 0])
    );

    let again = Grpc { compresses: true, ..grpc }.place_all(&orders).await.unwrap();
    for ((asked, result), again) in orders.iter().zip(&results).zip(&again) {
        assert!(order_in(result).is_none_or(|order| order.buyer == asked.buyer && again.replayed));
        assert_eq!(order_in(result), order_in(again));
    }
}

#[tokio::test]
async fn batches_lose_and_double_nothing_when_their_leader_is_killed() {
    let (cluster, api) = Cluster::start().await;
    api.open_sale(30_000).await;
    let (grpc, leader) = (Grpc::to(&api, &cluster.keys.server.current).await, cluster.leader(1).await);
    let told = RefCell::new(BTreeSet::new());
    crowd(40, 4, async |batch| {
        if batch == 10 {
            cluster.processes[&leader].signal(Signal::KILL);
        }
        let mut open: Vec<_> = (0..1000).map(|n| one_unit(&format!("u-{batch}-{n}"))).collect();
        while !open.is_empty() {
            let mut results = grpc.place_all(&open).await.unwrap().into_iter();
            open.retain(|_| {
                let result = results.next().unwrap();
                told.borrow_mut().extend(order_in(&result).map(|order| order.id.clone()));
                matches!(verdict(&result), "outcome_unknown" | "unavailable" | "overloaded")
            });
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
    let kept: BTreeSet<_> =
        api.orders("limit=1000").await.iter().map(|order| order["id"].as_str().unwrap().to_owned()).collect();
    assert!(kept == told.into_inner() && kept.len() == 30_000);
    assert_eq!(api.counts().await, [0, 30_000, 0]);
}

#[tokio::test]
async fn reflection_describes_the_service_to_anyone() {
    let (_cluster, api) = Cluster::start().await;
    let symbol = MessageRequest::FileContainingSymbol("stockade.v1.Orders.PlaceOrders".into());
    let request = ServerReflectionRequest { host: String::new(), message_request: Some(symbol) };
    let mut reflection = ServerReflectionClient::new(Grpc::to(&api, "").await.channel);
    let answer =
        reflection.server_reflection_info(stream::iter([request.clone()])).await.unwrap().into_inner().message().await;
    let Some(MessageResponse::FileDescriptorResponse(files)) = answer.unwrap().unwrap().message_response else {
        panic!()
    };
    let file = prost_types::FileDescriptorProto::decode(&*files.file_descriptor_proto[0]).unwrap();
    assert_eq!((file.name(), file.service[0].method.len()), ("stockade/v1/orders.proto", 9));

    let large = ServerReflectionRequest { host: "h".repeat(2000), ..request };
    let answer = async { reflection.server_reflection_info(stream::iter([large])).await?.into_inner().message().await };
    assert!(!matches!(answer.await, Ok(Some(_))));
}

#[tokio::test]
async fn curl_gets_an_early_refusal_over_http_2() {
    let (cluster, api) = Cluster::start().await;
    std::fs::write(cluster.path("body"), vec![b' '; 200_000]).unwrap();
    for (key, status) in [("wrong", "401"), (&cluster.keys.server.current, "413")].repeat(5) {
        let mut curl = std::process::Command::new("curl");
        curl.current_dir(cluster.folder.path())
            .args("-sS --noproxy * --http2-prior-knowledge -o answer -w %{http_code} -d @body".split(' '));
        curl.args(["--oauth2-bearer", key, &format!("{}/v1/sales/s/orders", api.url)]);
        assert_eq!(Output::of(&mut curl).succeeds(), status);
    }
}

#[tokio::test]
async fn a_buyer_token_gets_a_pass_and_may_do_only_what_it_may_over_http() {
    let (cluster, api) = Cluster::start().await;
    api.put_sale(json!({"entry": {}, "items": [{"sku": "A", "stock": 9}]})).await;
    let with_token = async |buyer| Grpc::to(&api, &cluster.buyer(&api, buyer).key.unwrap()).await;
    let (own, other, shop) =
        (with_token("u").await, with_token("v").await, Grpc::to(&api, &cluster.keys.server.current).await);
    let ask = async |grpc: &Grpc, buyer: &str| {
        let request = grpc.request(GetPassRequest { sale: "s".into(), buyer: buyer.into(), ..Default::default() });
        grpc.orders().get_pass(request).await.map(|answer| answer.into_inner().outcome.unwrap())
    };
    let with_pass = async |grpc, buyer| {
        let Ok(get_pass_response::Outcome::Pass(Pass { pass, .. })) = ask(grpc, buyer).await else { panic!("no pass") };
        NewOrder { pass: Some(pass), ..one_unit(buyer) }
    };
    problem(own.place(one_unit("")).await, Code::PermissionDenied, "pass_required");
    problem(own.place(one_unit("v")).await, Code::PermissionDenied, "forbidden");
    problem(ask(&own, "v").await, Code::PermissionDenied, "forbidden");
    let Order { id, buyer, .. } = own.place(with_pass(&own, "").await).await.unwrap().order.unwrap();
    assert_eq!(buyer, "u");

    let batch = [with_pass(&shop, "w").await, NewOrder { buyer: "x".into(), ..with_pass(&shop, "w").await }];
    problem(own.place_all(&batch).await, Code::PermissionDenied, "forbidden");
    assert_eq!(
        shop.place_all(&batch).await.unwrap().iter().map(verdict).collect::<Vec<_>>(),
        ["created", "pass_required"]
    );

    let (mut orders, id) = (own.orders(), || id.clone());
    let listed = orders.list_orders(own.request(ListOrdersRequest { sale: "s".into(), ..Default::default() })).await;
    assert_eq!(listed.unwrap().into_inner().orders.len(), 1);
    let expires_at = Some(Timestamp::default());
    for refused in [
        orders.confirm_order(own.request(ConfirmOrderRequest { id: id(), reference: None })).await,
        orders.extend_order(own.request(ExtendOrderRequest { id: id(), expires_at })).await,
        orders.refund_order(own.request(RefundOrderRequest { id: id(), restock: true })).await,
    ] {
        problem(refused, Code::PermissionDenied, "forbidden");
    }
    problem(orders.get_order(other.request(GetOrderRequest { id: id() })).await, Code::NotFound, "order_not_found");
    problem(
        orders.cancel_order(other.request(CancelOrderRequest { id: id() })).await,
        Code::NotFound,
        "order_not_found",
    );
    orders.cancel_order(own.request(CancelOrderRequest { id: id() })).await.unwrap();

    api.patch_sale(json!({"entry": {"challenge": "work", "queue": true}, "starts_at": "2099-01-01T00:00Z", "visible_at": "2020-01-01T00:00Z"})).await.is("200");
    let challenge = problem(ask(&own, "").await, Code::PermissionDenied, "challenge_required").challenge.unwrap();
    assert_eq!(challenge.task, Some(challenge::Task::Bits(18)));
    assert!(matches!(ask(&shop, "u").await, Ok(get_pass_response::Outcome::Place(Place { position: 1, .. }))));
}
