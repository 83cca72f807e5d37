//! A sale's orders on one shard, packed small and in pages.
//!
//! Pages are shared and copied on write. So a checkpoint, an audit or a listing takes a cheap clone and works on that,
//! while the shard goes on selling.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Head;
use crate::{Currency, Few, Label, Line, Millis, Order, Standing, Units, append, few};

const PAGE_ORDERS: u32 = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrdersPage {
    /// The journal position of its last change.
    pub(super) touched: u64,
    rows: Vec<Row>,
    #[serde(with = "serde_bytes")]
    packed: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Row {
    created_at: Millis,
    standing: Standing,
    /// Where its [`Particulars`] start in the page's bytes.
    particulars: u32,
    /// Where its reference starts, or 0 for none: a reference follows its order, so it is never first.
    reference: u32,
}

/// The part of an order that never changes.
#[derive(Serialize, Deserialize)]
pub(super) struct Particulars<'a> {
    /// First, so that it can be read alone.
    pub buyer: &'a str,
    pub key: &'a str,
    #[serde(with = "postcard::fixint::le")]
    pub fingerprint: u64,
    /// Each line's place among the labels, and its quantity.
    lines: Few<(u32, u32)>,
    currency: Option<Currency>,
    channel: Option<&'a str>,
    metadata: Option<&'a str>,
}

impl OrdersPage {
    fn pack(&mut self, value: &impl Serialize) -> u32 {
        let start = self.packed.len() as u32;
        append(value, &mut self.packed);
        start
    }

    fn unpack<'a, T: Deserialize<'a>>(&'a self, start: u32) -> T {
        postcard::from_bytes(&self.packed[start as usize..]).expect("a page holds what was packed into it")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Orders {
    pub labels: Arc<Vec<Label>>,
    pub pages: Vec<Arc<OrdersPage>>,
}

impl Orders {
    pub fn len(&self) -> u32 {
        self.pages.last().map_or(0, |last| (self.pages.len() as u32 - 1) * PAGE_ORDERS + last.rows.len() as u32)
    }

    fn row(&self, number: u32) -> (&OrdersPage, &Row) {
        let page = &self.pages[(number / PAGE_ORDERS) as usize];
        (page, &page.rows[(number % PAGE_ORDERS) as usize])
    }

    pub fn standing(&self, number: u32) -> Standing {
        self.row(number).1.standing
    }

    pub fn created_at(&self, number: u32) -> Millis {
        self.row(number).1.created_at
    }

    pub fn buyer(&self, number: u32) -> &str {
        let (page, row) = self.row(number);
        page.unpack(row.particulars)
    }

    pub fn particulars(&self, number: u32) -> Particulars<'_> {
        let (page, row) = self.row(number);
        page.unpack(row.particulars)
    }

    pub fn units(&self, number: u32) -> impl Iterator<Item = Units> {
        let lines = self.particulars(number).lines.into_iter();
        lines.map(|(label, quantity)| Units { item: self.labels[label as usize].item, count: quantity.into() })
    }

    pub fn get(&self, head: &Head, number: u32) -> Order {
        let (page, row) = self.row(number);
        let particulars: Particulars = page.unpack(row.particulars);
        let line = |&(label, quantity): &(u32, u32)| Line { label: self.labels[label as usize].clone(), quantity };
        Order {
            id: head.order_id(number),
            sale: head.sale.id.clone(),
            test: head.sale.terms.is_test(),
            buyer: particulars.buyer.into(),
            lines: few(particulars.lines.iter().map(line)),
            currency: particulars.currency,
            channel: particulars.channel.map(Into::into),
            metadata: particulars.metadata.map(Into::into),
            created_at: row.created_at,
            reference: (row.reference != 0).then(|| page.unpack(row.reference)),
            standing: row.standing,
        }
    }

    /// `lines` gives each line's place among the labels, and its quantity.
    pub fn push(&mut self, order: &Order, lines: Few<(u32, u32)>, key: &str, fingerprint: u64, position: u64) {
        assert_eq!(order.id.number, self.len(), "orders are numbered without gaps");
        if order.id.number.is_multiple_of(PAGE_ORDERS) {
            self.pages.push(Arc::default());
        }
        let page = self.page_mut(order.id.number, position);
        let particulars = page.pack(&Particulars {
            buyer: &order.buyer,
            key,
            fingerprint,
            lines,
            currency: order.currency,
            channel: order.channel.as_deref(),
            metadata: order.metadata.as_deref(),
        });
        page.rows.push(Row { created_at: order.created_at, standing: order.standing, particulars, reference: 0 });
        if page.rows.len() == PAGE_ORDERS as usize {
            page.rows.shrink_to_fit();
            page.packed.shrink_to_fit();
        }
    }

    /// A reference is set once, and ignored from then on.
    pub fn update(&mut self, number: u32, standing: Standing, reference: Option<&str>, position: u64) {
        let (page, at) = (self.page_mut(number, position), (number % PAGE_ORDERS) as usize);
        page.rows[at].standing = standing;
        if let Some(reference) = reference.filter(|_| page.rows[at].reference == 0) {
            page.rows[at].reference = page.pack(&reference);
        }
    }

    /// Packs the pages of these orders, which are sorted, anew without what identifies their buyer.
    pub fn erase(&mut self, numbers: &[u32], position: u64) {
        for numbers in numbers.chunk_by(|one, next| one / PAGE_ORDERS == next / PAGE_ORDERS) {
            let page = self.page_mut(numbers[0], position);
            let old = std::mem::replace(page, OrdersPage { touched: position, ..OrdersPage::default() });
            for (row, number) in old.rows.iter().zip(numbers[0] / PAGE_ORDERS * PAGE_ORDERS..) {
                let mut particulars: Particulars = old.unpack(row.particulars);
                let mut reference = (row.reference != 0).then(|| old.unpack::<&str>(row.reference));
                if numbers.binary_search(&number).is_ok() {
                    particulars = Particulars { buyer: "", key: "", fingerprint: 0, metadata: None, ..particulars };
                    reference = None;
                }
                let particulars = page.pack(&particulars);
                let reference = reference.map_or(0, |reference| page.pack(&reference));
                page.rows.push(Row { particulars, reference, ..*row });
            }
        }
    }

    fn page_mut(&mut self, number: u32, position: u64) -> &mut OrdersPage {
        let page = Arc::make_mut(&mut self.pages[(number / PAGE_ORDERS) as usize]);
        page.touched = position;
        page
    }
}
