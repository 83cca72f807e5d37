//! The calls that a buyer token may make too, each with what its caller may see and do. HTTP and gRPC both come here.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use ledger::input::check_sale_id;
use ledger::shard::{Filter, OrderPage, Refusal, Step};
use ledger::terms::Callers;
use ledger::{Order, OrderId, Sale};
use tokio::time::Instant;

use super::Api;
use super::auth::{Caller, Role};
use super::orders::{Asked, Ordered};
use super::problem::{Code, Problem};
use crate::directory::Listing;
use crate::entry::{Entered, PassRequest};
use crate::{Failure, Lane};

pub const LOOKUP_PATIENCE: Duration = Duration::from_secs(3);

impl Caller {
    pub fn sees(&self, sale: &Sale) -> bool {
        self.has_key() || sale.is_visible(proto::now())
    }

    fn check_may_trade(&self, sale: &Sale) -> Result<(), Problem> {
        if !self.sees(sale) {
            Err(Refusal::SaleNotFound.into())
        } else if !self.has_key() && sale.terms.callers() == Callers::Server {
            Err(Problem::new(Code::Forbidden, "the sale's `callers` is \"server\", so it takes no buyer tokens"))
        } else {
            Ok(())
        }
    }
}

impl Api {
    /// Lets in a call for a new order, or refuses it before its body is read.
    pub async fn admit_order(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        if self.router.are_all_full() {
            return Err(Failure::Overloaded.into());
        }
        let caller = self.doorman.admit(headers, Role::Buyer).await?;
        if let Some((limiter, buyer)) = self.buyer_limiter.as_ref().zip(caller.buyer.as_ref()) {
            limiter
                .count(buyer)
                .map_err(|wait| Problem::over_rate("order calls from one buyer", limiter.rate, wait))?;
        }
        Ok(caller)
    }

    pub async fn visible_sale(&self, caller: &Caller, id: &str, start: Instant) -> Result<Arc<Listing>, Problem> {
        check_sale_id(id)?;
        let listing = self.router.find(|directory| directory.by_id(id), start + LOOKUP_PATIENCE).await?;
        caller.sees(&listing.sale).then_some(listing).ok_or_else(|| Refusal::SaleNotFound.into())
    }

    async fn sale_to_trade(&self, caller: &Caller, id: &str, start: Instant) -> Result<Arc<Listing>, Problem> {
        let listing = self.visible_sale(caller, id, start).await?;
        caller.check_may_trade(&listing.sale).map(|()| listing)
    }

    pub async fn place(&self, caller: &Caller, sale: &str, asked: &Asked, start: Instant) -> Result<Ordered, Problem> {
        check_sale_id(sale)?;
        let shows_counts = caller.has_key() || self.sale_to_trade(caller, sale, start).await?.sale.terms.show_stock();
        let answer = asked.answer(self.router.place(sale, &asked.request, start).await);
        answer.map_err(|problem| if shows_counts { problem } else { problem.without_counts() })
    }

    pub async fn read(&self, caller: &Caller, id: OrderId, start: Instant) -> Result<Arc<Order>, Problem> {
        let Some(buyer) = &caller.buyer else {
            return Ok(self.router.read_order(id, Lane::First, start).await?);
        };
        // Ids can be guessed, so one that can't be this buyer's gets no further than the router.
        let listing = match self.router.find(|directory| directory.by_no(id.sale), start + LOOKUP_PATIENCE).await {
            Ok(listing) if caller.sees(&listing.sale) && listing.may_be_home(buyer, id.shard) => listing,
            Ok(_) | Err(Failure::Refused(_)) => return Err(Refusal::OrderNotFound.into()),
            Err(failure) => return Err(failure.into()),
        };
        caller.check_may_trade(&listing.sale)?;
        let order = self.router.read_order(id, Lane::Last, start).await?;
        (*buyer == order.buyer).then_some(order).ok_or_else(|| Refusal::OrderNotFound.into())
    }

    pub async fn step(&self, caller: &Caller, id: OrderId, step: Step, start: Instant) -> Result<Arc<Order>, Problem> {
        if !caller.has_key() {
            caller.require(if step == Step::Cancel { Role::Buyer } else { Role::Server })?;
            // An order never changes hands, so what this finds still holds for the step.
            Box::pin(self.read(caller, id, start)).await?;
        }
        Ok(self.router.step(id, step, start).await?)
    }

    pub async fn list(&self, caller: &Caller, sale: &str, filter: Filter) -> Result<OrderPage, Problem> {
        let filter = Filter { buyer: caller.acting_for(filter.buyer)?, ..filter };
        self.sale_to_trade(caller, sale, Instant::now()).await?;
        Ok(self.router.list_orders(sale, filter, if caller.has_key() { Lane::First } else { Lane::Last }).await?)
    }

    pub async fn enter(
        &self,
        caller: &Caller,
        sale: &str,
        request: &PassRequest,
        start: Instant,
    ) -> Result<Entered, Problem> {
        let listing = self.sale_to_trade(caller, sale, start).await?;
        Ok(self.router.enter(&listing, request, start).await?)
    }
}
