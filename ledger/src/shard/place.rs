//! The rules for a new order, as they apply: the key, the buyer, the items, the time, the limits, the stock.

use std::sync::Arc;

use super::branch::{Branch, refuse};
use super::dedup::History;
use super::{Event, Refusal, Reply, Shard, Supply};
use crate::view::{Free, worst_shortage};
use crate::{
    Decision, Few, ItemNo, Label, Line, Millis, Order, OrderId, Phase, Purchase, Standing, Status, Units, Verdict, few,
    until_lines,
};

/// A refusal for a limit stops listing the buyer's orders at either of these.
const LISTED_ORDERS: usize = 100;
const LISTED_LINES: usize = 500;
/// A bucket smaller than this is refilled only when someone is waiting, so that the last units stay put.
const WORTH_REFILLING: u64 = 8;

pub(super) enum Fill {
    Take(Few<Units>),
    Short(Few<Units>),
    Refuse(Refusal),
}

impl Branch {
    pub fn place(
        &self,
        revision: u64,
        purchase: &Purchase,
        verdict: &Verdict,
        supply: &Supply,
        now: Millis,
    ) -> Decision<Shard> {
        let history = self.book().history(&purchase.buyer);
        if let Some(number) = history.with_key(&purchase.key) {
            let same = self.book().orders.particulars(number).fingerprint == purchase.fingerprint();
            return if same {
                Decision::only(Reply::Order(self.order(number).into()))
            } else {
                refuse(Refusal::KeyReused)
            };
        }
        if self.head.sale.revision < revision {
            return Decision::only(Reply::Behind);
        }
        if let Err(refusal) = verdict.check(&self.head.sale.terms, now) {
            return refuse(refusal);
        }
        let mut asked = Few::new();
        for ask in &purchase.asks {
            match self.items.get(&ask.sku) {
                Some(&item) => asked.push(Units { item, count: ask.quantity }),
                None => return refuse(Refusal::ItemNotFound(ask.sku.clone())),
            }
        }
        let phase = self.head.sale.phase(now);
        if phase != Phase::Open {
            return refuse(Refusal::NotOpen(phase));
        }
        let fill = if purchase.allow_partial {
            self.fill_in_part(&asked, &history, supply, now)
        } else {
            self.fill_whole(&asked, &history, supply, now)
        };
        match fill {
            Fill::Take(units) => {
                let mut decision = self.new_order(purchase, &units, now);
                if let Some(event) = self.leave_line(&purchase.buyer, verdict) {
                    decision.events.push(event);
                }
                decision
            }
            Fill::Short(units) => Decision::only(Reply::Short(units)),
            Fill::Refuse(refusal) => refuse(refusal),
        }
    }

    pub fn fill_whole(&self, asked: &[Units], history: &History, supply: &Supply, now: Millis) -> Fill {
        if let Some(units) = asked.iter().find(|units| units.count > self.item_room(units.item, history)) {
            return self.limit_reached(Some(units.item), history);
        }
        if asked.iter().map(|units| units.count).sum::<u64>() > self.sale_room(history) {
            return self.limit_reached(None, history);
        }
        if self.has(asked, supply, now) {
            return Fill::Take(Few::from_slice(asked));
        }
        self.out_of_stock(asked, supply).unwrap_or_else(|| Fill::Short(asked.into()))
    }

    /// Lines are filled in their order. Only a view can cut one short for stock: this shard's bucket proves nothing.
    fn fill_in_part(&self, asked: &[Units], history: &History, supply: &Supply, now: Millis) -> Fill {
        let mut room = self.sale_room(history);
        if room == 0 {
            return self.limit_reached(None, history);
        }
        let allowed = |&Units { item, count }: &Units| {
            let free = Free::of(item, &supply.free).map_or(u64::MAX, |free| free.count);
            let to_be_had = free.max(self.usable(item, supply.claim, now));
            let count = count.min(self.item_room(item, history)).min(room).min(to_be_had);
            room -= count;
            Units { item, count }
        };
        let wanted: Few<Units> = asked.iter().map(allowed).collect();
        if wanted.iter().any(|units| units.count > 0) {
            return if self.has(&wanted, supply, now) { Fill::Take(wanted) } else { Fill::Short(wanted) };
        }
        match asked.iter().find(|units| self.item_room(units.item, history) == 0) {
            Some(units) => self.limit_reached(Some(units.item), history),
            None => self.out_of_stock(asked, supply).expect("with room to buy, only a view leaves nothing to take"),
        }
    }

    fn has(&self, units: &[Units], supply: &Supply, now: Millis) -> bool {
        units.iter().all(|units| units.count <= self.usable(units.item, supply.claim, now))
    }

    fn out_of_stock(&self, asked: &[Units], supply: &Supply) -> Option<Fill> {
        let (item, shortage) = worst_shortage(asked, &supply.free)?;
        Some(Fill::Refuse(Refusal::Stock { sku: self.head.sale.slots[item.index()].sku.clone(), shortage }))
    }

    fn item_room(&self, item: ItemNo, history: &History) -> u64 {
        let sale = &self.head.sale;
        sale.item(item).map_or(0, |terms| sale.terms.per_buyer_of(terms).room(history.used(item)))
    }

    fn sale_room(&self, history: &History) -> u64 {
        self.head.sale.terms.per_buyer().room(history.used_in_all())
    }

    fn limit_reached(&self, item: Option<ItemNo>, history: &History) -> Fill {
        let listed = history.most_telling().take(LISTED_ORDERS).map(|number| self.order(number));
        let mut orders: Vec<_> = until_lines(LISTED_LINES, listed, |order| order.lines.len()).collect();
        orders.sort_by_key(|order| order.id);
        Fill::Refuse(Refusal::LimitReached {
            sku: item.map(|item| self.head.sale.slots[item.index()].sku.clone()),
            room: item.map_or_else(|| self.sale_room(history), |item| self.item_room(item, history)),
            orders,
        })
    }

    fn new_order(&self, purchase: &Purchase, units: &[Units], now: Millis) -> Decision<Shard> {
        let sale = &self.head.sale;
        let line = |&Units { item, count }: &Units| {
            let terms = sale.item(item).expect("only listed items are ordered");
            let label = Label { item, sku: terms.sku.clone(), name: terms.name().clone(), price: terms.details.price };
            Line { label, quantity: count as u32 }
        };
        let hold = sale.terms.hold_seconds() as Millis * 1000;
        let status = if hold == 0 { Status::Confirmed } else { Status::Held };
        let order = Arc::new(Order {
            id: OrderId { epoch: sale.epoch, sale: sale.no, shard: self.head.shard, number: self.book().orders.len() },
            sale: sale.id.clone(),
            test: sale.terms.is_test(),
            buyer: purchase.buyer.clone(),
            lines: few(units.iter().filter(|units| units.count > 0).map(line)),
            currency: sale.terms.settings.currency,
            channel: purchase.channel.clone(),
            metadata: purchase.metadata.clone(),
            created_at: now,
            reference: None,
            standing: Standing {
                version: 1,
                status,
                milestone: now + hold,
                updated_at: now,
                restocked: false,
                lapsed: false,
                restored: false,
            },
        });
        let running_low = units.iter().any(|units| self.halves(*units));
        let event =
            Event::Placed { order: order.clone(), key: purchase.key.clone(), fingerprint: purchase.fingerprint() };
        Decision::with(Reply::Placed { order, running_low }, event)
    }

    /// Whether taking these units brings their bucket under a power of two, which happens once per halving.
    fn halves(&self, units: Units) -> bool {
        let before = self.head.buckets[units.item.index()].available;
        before >= WORTH_REFILLING && (before - units.count).leading_zeros() > before.leading_zeros()
    }
}
