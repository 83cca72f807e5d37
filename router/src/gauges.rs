//! The router's metrics that are states rather than counts. One that is no longer set drops out of `/metrics`.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use ledger::sweep::{SaleDigest, Survey};
use ledger::{Phase, Rules};
use metrics::{counter, gauge};
use tokio::time::sleep;

use crate::census::Census;
use crate::directory::Listing;
use crate::{Line, Router};

const INTERVAL: Duration = Duration::from_secs(1);
/// With items added up, this bounds the series however large the catalog is.
const SALES_SHOWN: usize = 20;

impl Census {
    pub fn publish(&self) {
        for member in &self.topology.nodes {
            let (labels, answer) = ([("node", member.name.clone())], self.answers[&member.id].as_ref().ok());
            gauge!("stockade_node_up", &labels).set(u8::from(answer.is_some()));
            if answer.is_some() {
                gauge!("stockade_clock_offset_seconds", &labels).set(self.clock_offset(answer) as f64 / 1000.0);
            }
        }
        gauge!("stockade_router_clock_offset_seconds").set(self.clock_offset(None) as f64 / 1000.0);
    }
}

fn publish_line<R: Rules>(line: &Line<R>) {
    let labels = [("group", line.group.0.to_string())];
    gauge!("stockade_group_reachable", &labels).set(u8::from(!line.is_down()));
    gauge!("stockade_group_waiting_commands", &labels).set(line.waiting() as f64);
    gauge!("stockade_group_round_trip_seconds", &labels).set(line.round_trip());
}

fn publish_sale(listing: &Listing, survey: &Survey) {
    let sale = &listing.sale;
    if let Some(digests) = survey.of(sale) {
        let sum = |count: fn(&SaleDigest) -> u64| digests.iter().map(|digest| count(digest)).sum::<u64>();
        let (available, held, sold) = (sum(|of| of.available), sum(|of| of.held), sum(|of| of.sold));
        let in_transit = sale.total_stock().saturating_sub(available + held + sold);
        for (state, units) in [("available", available), ("held", held), ("sold", sold), ("in_transit", in_transit)] {
            gauge!("stockade_stock_units", "sale" => sale.id.to_string(), "state" => state).set(units as f64);
        }
    }
    for region in &sale.regions {
        let of_shards = region.shards.iter().map(|shard| Some(survey.0.get(shard)?.sales.get(&sale.no)?.available));
        if let Some(units) = of_shards.sum::<Option<u64>>() {
            gauge!("stockade_region_available_units", "sale" => sale.id.to_string(), "home" => region.name.to_string())
                .set(units as f64);
        }
    }
    if let Some(length) = listing.usher.last_length() {
        for (state, buyers) in [("waiting", length.waiting), ("admitted", length.admitted)] {
            gauge!("stockade_queue_buyers", "sale" => sale.id.to_string(), "state" => state).set(buyers as f64);
        }
    }
}

impl Router {
    pub(crate) async fn publish_gauges(self: Arc<Self>) {
        // A counter that first shows at 1 has no rate.
        for name in ["orders_created", "gives", "refill_rounds", "orders_waited_far"] {
            counter!(format!("stockade_{name}_total")).increment(0);
        }
        loop {
            let (survey, mut listings, now) = (self.survey.lock().clone(), self.directory.all(), self.now());
            listings.sort_by_key(|listing| {
                let phase = listing.sale.phase(now);
                (phase == Phase::Ended, phase == Phase::Upcoming, Reverse(listing.sale.changed_at))
            });
            listings.iter().take(SALES_SHOWN).for_each(|listing| publish_sale(listing, &survey));
            publish_line(&self.catalog);
            self.fleet.shards().for_each(publish_line);
            let region = self.topology().regions[self.region.index()].name.to_string();
            gauge!("stockade_router_ready", "region" => region).set(u8::from(self.is_ready()));
            if let Some(credentials) = self.credentials.get() {
                gauge!("stockade_certificate_seconds_left", "holder" => "router")
                    .set(credentials.seconds_left() as f64);
            }
            self.feed.get().inspect(|feed| feed.publish(&survey));
            sleep(INTERVAL).await;
        }
    }
}
