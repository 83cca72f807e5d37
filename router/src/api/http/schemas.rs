//! The JSON Schemas of the values that have readers or writers of their own, and of plain text that has rules.

use std::borrow::Cow;

use ledger::Status;
use ledger::input::{
    MAX_DESCRIPTION_BYTES, MAX_HOLD_SECONDS, MAX_ID_BYTES, MAX_NAME_BYTES, MAX_SALE_ID_BYTES, MAX_STOCK, MAX_URL_BYTES,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::events::event_types;
use super::json::{AtMost, Time};
use super::order_json::Money;
use super::terms_json::{LimitJson, PriceJson};
use crate::api::orders::MAX_PAGE;
use crate::api::problem::Code;

macro_rules! schema {
    ($kind:ty $(where [$($generics:tt)*])?, $schema:expr) => {
        impl<$($($generics)*)?> JsonSchema for $kind {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let make: fn(&mut SchemaGenerator) -> Schema = $schema;
                make(generator)
            }
        }
    };
}

/// For `#[schemars(with)]`.
macro_rules! markers {
    ($($name:ident = $schema:expr;)*) => {$(
        pub enum $name {}
        schema!($name, |_| $schema);
    )*};
}

/// The limits are in bytes, and a schema can only count characters.
fn text(max_bytes: usize, pattern: &str) -> Schema {
    json_schema!({"type": "string", "minLength": 1, "maxLength": max_bytes, "pattern": pattern})
}

fn one_of<T: serde::Serialize>(names: impl IntoIterator<Item = T>) -> Schema {
    json_schema!({"type": "string", "enum": Vec::from_iter(names)})
}

const PRINTABLE: &str = r"^[^\x00-\x1f\x7f-\x9f]+$";

markers! {
    Id = text(MAX_ID_BYTES, PRINTABLE);
    Name = text(MAX_NAME_BYTES, PRINTABLE);
    Description = text(MAX_DESCRIPTION_BYTES, r"^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]+$");
    Slug = text(MAX_SALE_ID_BYTES, "^[A-Za-z0-9._-]+$");
    Link = text(MAX_URL_BYTES, "^(https?://|/)");
    Password = json_schema!({"type": "string", "format": "password", "minLength": 8, "maxLength": 256});
    Star = one_of(["*"]);
    CurrencyCode = text(3, "^[A-Za-z]{3}$");
    OrderStatus = one_of(Status::ALL.map(Status::name));
    SaleStatus = one_of(["upcoming", "open", "paused", "ended"]);
    EventType = one_of(event_types());
    ErrorCode = one_of(Code::ALL.iter().map(|code| code.name()));
    File = json_schema!({"type": "string", "format": "binary"});
}

pub enum Between<const LEAST: u64, const MOST: u64> {}
pub type PageSize = Between<1, MAX_PAGE>;
pub type ItemCount = Between<0, { u32::MAX as u64 }>;
pub type Seconds = Between<0, MAX_HOLD_SECONDS>;

schema!(Between<LEAST, MOST> where [const LEAST: u64, const MOST: u64], |_| {
    json_schema!({"type": "integer", "minimum": LEAST, "maximum": MOST})
});
schema!(AtMost<T, LIMIT> where [T: JsonSchema, const LIMIT: usize], |generator| {
    json_schema!({"type": "array", "items": generator.subschema_for::<T>(), "maxItems": LIMIT})
});
schema!(Time, |_| json_schema!({"type": "string", "format": "date-time"}));
schema!(Money, |_| json_schema!({"type": "string", "pattern": r"^[0-9]+(\.[0-9]+)?$"}));
schema!(PriceJson, |_| json_schema!({"type": ["string", "number"], "pattern": r"^[0-9]+(\.[0-9]+)?$", "minimum": 0}));
schema!(
    LimitJson,
    |generator| json_schema!({"anyOf": [Between::<1, MAX_STOCK>::json_schema(generator), one_of(["unlimited"])]})
);
