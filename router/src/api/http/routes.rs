//! Every call, with its handler and its description.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::{HeaderMap, Method, Uri};
use axum::routing::{get, on, post};

use super::openapi::{Operation, Spec};
use super::order_json::{OrderJson, PurchaseJson};
use super::request::{Nothing, PageQuery};
use super::sale_json::SaleJson;
use super::schemas::{Id, Star};
use super::selection::Selection;
use super::terms_json::DraftJson;
use super::{Clock, Page, accounts, cluster, entry, events, json, operator, orders, sales, spreadsheets, webhooks};
use crate::api::Api;
use crate::api::auth::Role::{self, Admin, Anyone, Buyer, Server};
use crate::api::problem::Code::*;
use crate::api::problem::Problem;
use crate::doctor::Diagnosis;
use crate::entry::QueueLength;
use crate::erase::Erasure;
use crate::live::Live;
use crate::status::Status;

struct Table {
    routes: axum::Router<Arc<Api>>,
    spec: Spec,
}

pub fn routes(api: Arc<Api>) -> axum::Router {
    let mut table = Table { routes: axum::Router::new(), spec: Spec::new() };
    for add in [Table::orders, Table::sales, Table::operator, Table::events, Table::accounts, Table::cluster] {
        add(&mut table);
    }
    let spec = Arc::new(Page::new(json::to_bytes(&table.spec.finish()), ""));
    let routes = match api.site.is_demo {
        true => table.routes.route("/dev/pay/{id}", post(accounts::pretend_to_pay)),
        false => table.routes,
    };
    routes
        .route("/openapi.json", get(async move |headers: HeaderMap| spec.reply_to(&headers, true)))
        // These are between a router and the command of the same version, and so are not described.
        .route("/v1/backups", post(cluster::cut))
        .route("/v1/backups/journal", get(cluster::journal))
        .route("/v1/backups/restore", post(cluster::restore))
        .fallback(async |uri: Uri| Problem::new(NotFound, format!("there is no call at {}", uri.path())))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            Problem::new(MethodNotAllowed, format!("{} does not take {method}", uri.path()))
        })
        .with_state(api)
}

/// For the calls that change a sale.
fn changing_sale(operation: Operation<'_>) -> Operation<'_> {
    operation
        .header::<String>("If-Match", false, "The `ETag` or `version` of the terms that the change is for.")
        .gives::<SaleJson>(200, "Every shard has the change.")
        .gives::<SaleJson>(202, "The `pending_shards` get the change when they return.")
        .refuses(&[SaleNotFound, PreconditionFailed])
}

fn stepping(operation: Operation<'_>) -> Operation<'_> {
    operation.gives::<OrderJson>(200, "The order. The call is safe to repeat.").refuses(&[OrderNotFound, InvalidState])
}

fn setting_cookie(operation: Operation<'_>) -> Operation<'_> {
    operation
        .header::<String>("Stockade-Session", true, "Any value. No other site's page can send it.")
        .refuses(&[Forbidden])
}

impl Table {
    /// `call` is a method, a path and the operation's id.
    fn add<T: 'static>(
        &mut self,
        call: &'static str,
        role: Role,
        handler: impl Handler<T, Arc<Api>>,
        summary: &str,
    ) -> Operation<'_> {
        let [method, path, id] = call.split(' ').collect::<Vec<_>>().try_into().expect("a call has three words");
        let method: Method = method.parse().expect("the first is a method");
        let filter = method.clone().try_into().expect("it is a common one");
        self.routes = std::mem::take(&mut self.routes).route(path, on(filter, handler));
        self.spec.add(&method, path, role, id, summary)
    }

    fn orders(&mut self) {
        self.add("POST /v1/sales/{sale}/orders placeOrder", Buyer, orders::place, "Order, and hold the units")
            .header::<Id>("Idempotency-Key", false, "The same for every retry of one attempt to buy.")
            .header::<String>("Stockade-Pass", false, "Needed if the sale has `entry`.")
            .takes::<PurchaseJson>()
            .gives::<OrderJson>(201, "A new order.")
            .gives::<OrderJson>(200, "The order that this key has made, as it is now.")
            .refuses(&[PassRequired, BuyerBlocked, SaleNotFound, ItemNotFound, NotStarted, Paused, Ended])
            .refuses(&[LimitReached, SoldOut, AllHeld, NotEnough, KeyReused]);
        self.add("GET /v1/sales/{sale}/orders listOrders", Buyer, orders::list, "List a sale's orders")
            .query::<orders::ListQuery>()
            .gives::<orders::PageJson>(200, "Oldest first.")
            .refuses(&[SaleNotFound]);
        self.add("GET /v1/orders/{id} getOrder", Buyer, orders::read, "Read an order")
            .gives::<OrderJson>(200, "The order.")
            .refuses(&[OrderNotFound]);
        stepping(self.add(
            "POST /v1/orders/{id}/confirm confirmOrder",
            Server,
            orders::confirm,
            "Sell the units, once paid",
        ))
        .may_take::<orders::Confirm>()
        .refuses(&[HoldExpired, AlreadyConfirmed]);
        stepping(self.add("POST /v1/orders/{id}/cancel cancelOrder", Buyer, orders::cancel, "Give up an unpaid order"))
            .may_take::<Nothing>()
            .refuses(&[AlreadyConfirmed]);
        stepping(self.add("POST /v1/orders/{id}/extend extendOrder", Server, orders::extend, "Move the end of a hold"))
            .takes::<orders::Extend>()
            .refuses(&[HoldExpired]);
        stepping(self.add(
            "POST /v1/orders/{id}/refund refundOrder",
            Server,
            orders::refund,
            "Note that it was paid back",
        ))
        .may_take::<orders::Refund>();
        self.add("POST /v1/sales/{sale}/pass getPass", Buyer, entry::pass, "Get a pass, or a place in the queue")
            .takes::<entry::PassRequestJson>()
            .gives::<entry::Pass>(200, "The buyer may order.")
            .gives::<entry::Place>(202, "Repeat the call with the `ticket`, after `Retry-After`.")
            .refuses(&[ChallengeRequired, BuyerBlocked, SaleNotFound, SoldOut, Ended]);
    }

    fn sales(&mut self) {
        self.add("GET /v1/sales listSales", Anyone, sales::list, "List the sales")
            .query::<sales::SalesQuery>()
            .gives::<sales::SalePage>(200, "By id.");
        self.add("GET /v1/sales/{sale} getSale", Anyone, sales::show, "Read a sale, and what is left")
            .query::<Selection>()
            .header::<String>("If-None-Match", false, "An earlier answer's `ETag`.")
            .gives::<SaleJson>(200, "The terms in force.")
            .answers(304, "Nothing has changed.")
            .refuses(&[SaleNotFound]);
        changing_sale(self.add(
            "PUT /v1/sales/{sale} putSale",
            Admin,
            sales::put,
            "Create a sale, or restate its terms",
        ))
        .query::<sales::EditQuery>()
        .header::<Star>("If-None-Match", false, "To create it only.")
        .takes::<DraftJson>()
        .gives::<SaleJson>(201, "It is new.")
        .refuses(&[StockInUse]);
        changing_sale(self.add("PATCH /v1/sales/{sale} patchSale", Admin, sales::patch, "Change only the terms named"))
            .query::<sales::EditQuery>()
            .without_parameter("replace")
            .may_take::<DraftJson>()
            .refuses(&[StockInUse]);
        changing_sale(self.add("POST /v1/sales/{sale}/pause pauseSale", Admin, sales::pause, "Stop new orders"));
        changing_sale(self.add(
            "POST /v1/sales/{sale}/resume resumeSale",
            Admin,
            sales::resume,
            "Take new orders again",
        ));
        self.add(
            "DELETE /v1/sales/{sale} deleteSale",
            Admin,
            sales::delete,
            "Delete a test sale, or one with no order",
        )
        .answers(204, "It is gone.")
        .refuses(&[SaleNotFound, InvalidState, PreconditionFailed]);
        self.add("GET /v1/sales/{sale}/terms getTerms", Admin, sales::terms, "Read the terms as they were set")
            .gives_request::<DraftJson>("A body for PUT, with the `ETag` for `If-Match`.")
            .refuses(&[SaleNotFound]);
        self.add("POST /v1/sheets readSheet", Admin, spreadsheets::read_sheet, "Read items from a CSV or xlsx file")
            .query::<spreadsheets::SheetQuery>()
            .takes_file()
            .gives_request::<spreadsheets::Sheet>("The items. Nothing is changed.");
        self.add("GET /v1/time getTime", Anyone, super::time, "Read the clock")
            .gives::<Clock>(200, "The router's time.");
    }

    fn operator(&mut self) {
        self.add("GET /v1/sales/{sale}/audit auditSale", Admin, sales::audit, "Recount a sale from its orders")
            .gives::<sales::AuditJson>(200, "The counts.")
            .refuses(&[SaleNotFound]);
        self.add("GET /v1/sales/{sale}/live watchSale", Admin, sales::live, "Read a sale's last minute")
            .gives::<Live>(200, "Over all routers.")
            .refuses(&[SaleNotFound]);
        self.add("GET /v1/sales/{sale}/queue getQueue", Server, entry::queue, "Count those who wait")
            .gives::<QueueLength>(200, "The counts.")
            .refuses(&[SaleNotFound]);
        self.add("GET /v1/sales/{sale}/export exportOrders", Server, spreadsheets::export, "Export a sale's orders")
            .gives_text("text/csv", "A row for each line of an order.")
            .refuses(&[SaleNotFound]);
        self.add(
            "POST /v1/sales/{sale}/cancel-holds cancelHolds",
            Admin,
            operator::cancel_holds,
            "Cancel a buyer's holds",
        )
        .takes::<operator::Whom>()
        .gives::<operator::CancelledHolds>(200, "How many there were.")
        .refuses(&[SaleNotFound]);
        self.add("POST /v1/sales/{sale}/extend-holds extendHolds", Admin, operator::extend_holds, "Extend every hold")
            .takes::<orders::Extend>()
            .gives::<operator::ExtendedHolds>(200, "How many there were.")
            .gives::<operator::ExtendedHolds>(202, "Repeat it when the `unfinished_shards` are back.")
            .refuses(&[SaleNotFound]);
        self.add("POST /v1/buyers/block blockBuyer", Admin, operator::block, "Refuse a buyer passes and new orders")
            .takes::<operator::Whom>()
            .gives::<operator::Block>(200, "It holds on every router within a second.");
        self.add("POST /v1/buyers/unblock unblockBuyer", Admin, operator::unblock, "Let a buyer order again")
            .takes::<operator::Whom>()
            .gives::<operator::Block>(200, "It holds on every router within a second.");
        self.add("GET /v1/buyers/blocked listBlocked", Admin, operator::blocked, "List the blocked buyers")
            .query::<PageQuery>()
            .gives::<operator::BuyerPage>(200, "By id.");
        self.add(
            "POST /v1/buyers/erase eraseBuyer",
            Admin,
            operator::erase,
            "Erase a buyer from ended sales and Postgres",
        )
        .takes::<operator::Whom>()
        .gives::<Erasure>(200, "The sales that had the buyer.")
        .gives::<Erasure>(202, "Postgres is still to be done.");
    }

    fn events(&mut self) {
        self.add("GET /v1/events listEvents", Server, events::list, "Read every version of every order")
            .query::<events::EventsQuery>()
            .gives::<events::EventPage>(200, "One order's events come in order.");
        self.add("GET /v1/webhooks listWebhooks", Admin, webhooks::list, "List the webhooks")
            .gives::<webhooks::WebhookList>(200, "By id.");
        self.add("GET /v1/webhooks/{id} getWebhook", Admin, webhooks::show, "Read a webhook, and its backlog")
            .gives::<webhooks::WebhookJson>(200, "The webhook.")
            .refuses(&[WebhookNotFound]);
        self.add("PUT /v1/webhooks/{id} putWebhook", Admin, webhooks::put, "Create or change a webhook")
            .takes::<webhooks::EndpointJson>()
            .gives::<webhooks::WebhookJson>(201, "It gets the events from now on.")
            .gives::<webhooks::WebhookJson>(200, "It has kept its progress.")
            .refuses(&[InvalidState]);
        self.add("POST /v1/webhooks/{id}/replay replayWebhook", Admin, webhooks::replay, "Send events again")
            .may_take::<webhooks::Replay>()
            .gives::<webhooks::WebhookJson>(200, "The webhook.")
            .refuses(&[WebhookNotFound]);
        self.add("DELETE /v1/webhooks/{id} deleteWebhook", Admin, webhooks::remove, "Remove a webhook")
            .answers(204, "It is gone.")
            .refuses(&[WebhookNotFound]);
    }

    fn accounts(&mut self) {
        self.add("GET /v1/session getSession", Anyone, accounts::show, "Read who is signed in, and how to sign in")
            .header::<String>("Stockade-Session", false, "Any value, for the cookie to count.")
            .gives::<accounts::Session>(200, "`buyer` is null for nobody.");
        setting_cookie(self.add("POST /v1/accounts register", Anyone, accounts::register, "Register, and sign in"))
            .takes::<accounts::Login>()
            .gives::<accounts::Session>(201, "With the cookie.")
            .refuses(&[AccountExists, InvalidState]);
        setting_cookie(self.add("POST /v1/session signIn", Anyone, accounts::sign_in, "Sign in"))
            .takes::<accounts::Login>()
            .gives::<accounts::Session>(200, "With the cookie.");
        setting_cookie(self.add("DELETE /v1/session signOut", Anyone, accounts::sign_out, "Sign out"))
            .answers(204, "The cookie is cleared.");
        self.add(
            "POST /v1/accounts/reset resetAccount",
            Admin,
            accounts::reset,
            "Let an account's owner register again",
        )
        .takes::<operator::Whom>()
        .gives::<accounts::Reset>(200, "Its orders stay.");
    }

    fn cluster(&mut self) {
        self.add("GET /v1/cluster getCluster", Admin, cluster::status, "Read the cluster's state")
            .gives::<Status>(200, "As this router sees it.");
        self.add("POST /v1/cluster changeCluster", Admin, cluster::change, "Begin a change to the cluster")
            .takes::<ledger::topology::Change>()
            .gives::<Status>(200, "The change is done when `settled` is true.")
            .refuses(&[InvalidState]);
        self.add("GET /v1/doctor diagnose", Admin, cluster::doctor, "Check that the cluster is fit for a sale")
            .gives::<Diagnosis>(200, "Each finding, with its remedy.");
        self.add("GET /healthz getHealth", Anyone, "ok\n", "Check that it runs").gives_text("text/plain", "It does.");
        self.add("GET /readyz getReadiness", Anyone, super::ready, "Check that it can take orders")
            .gives_text("text/plain", "It can.");
    }
}
