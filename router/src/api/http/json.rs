//! The kinds of value in the API's JSON, read strictly and with errors that say what is wanted.

use std::fmt::{self, Display};
use std::marker::PhantomData;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::Disambiguation;
use ledger::{Few, Millis, Text};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(512);
    serde_json::to_writer(&mut bytes, value).expect("the API's own types are JSON");
    bytes
}

pub fn reply(status: StatusCode, value: &impl Serialize) -> Response {
    reply_with(status, to_bytes(value).into())
}

pub fn reply_with(status: StatusCode, json: Body) -> Response {
    let mut response = Response::new(json);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// Written in UTC with milliseconds. Read with an offset or a zone, since a server's own zone is an accident.
#[derive(Clone, Copy)]
pub struct Time(pub Millis);

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const PARSER: DateTimeParser = DateTimeParser::new().disambiguation(Disambiguation::Reject);
        let text = Text::deserialize(deserializer)?;
        let time = match text.contains('[') {
            true => PARSER.parse_zoned_datetime(&text).map(|time| time.timestamp()),
            false => PARSER.parse_timestamp(&text),
        };
        match time {
            Ok(time) if time >= Timestamp::UNIX_EPOCH => Ok(Self(time.as_millisecond())),
            Ok(_) => Err(Error::custom("must not be before 1970")),
            Err(why) => Err(Error::custom(format_args!(
                "must be a time with an offset or a zone, such as \"2027-03-01T10:00:00+08:00\" or \
                 \"2027-03-01T10:00[Asia/Shanghai]\" ({why})"
            ))),
        }
    }
}

/// A whole number that is not negative.
#[derive(Clone, Copy, Serialize)]
pub struct Count(pub u64);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Whole;
        impl Visitor<'_> for Whole {
            type Value = Count;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a whole number that is not negative")
            }

            fn visit_u64<E>(self, count: u64) -> Result<Count, E> {
                Ok(Count(count))
            }

            /// Spreadsheets and some languages write 600 as 600.0.
            fn visit_f64<E: Error>(self, number: f64) -> Result<Count, E> {
                let is_whole = number.fract() == 0.0 && (0.0..1e15).contains(&number);
                is_whole
                    .then_some(Count(number as u64))
                    .ok_or_else(|| Error::invalid_value(Unexpected::Float(number), &self))
            }
        }
        deserializer.deserialize_u64(Whole)
    }
}

/// One of an enum's names. On its own, serde_json would call any other kind of value a syntax error.
#[derive(Serialize)]
pub struct Word<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(String::deserialize(deserializer)?.into_deserializer()).map(Self)
    }
}

/// A struct written as an object. serde on its own would take an array of the fields too.
#[derive(Serialize)]
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields))
            }
        }
        deserializer.deserialize_map(Fields(PhantomData)).map(Self)
    }
}

/// An array of objects, refused as soon as it passes its limit.
#[derive(Serialize)]
pub struct AtMost<T, const LIMIT: usize>(pub Few<T>);

impl<'de, T: Deserialize<'de>, const LIMIT: usize> Deserialize<'de> for AtMost<T, LIMIT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Elements<T>(usize, PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Elements<T> {
            type Value = Few<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an array of objects")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Few<T>, A::Error> {
                let mut all = Few::new();
                while let Some(Object(element)) = elements.next_element()? {
                    if all.len() == self.0 {
                        return Err(Error::custom(format_args!("must have at most {} entries", self.0)));
                    }
                    all.push(element);
                }
                Ok(all)
            }
        }
        deserializer.deserialize_seq(Elements(LIMIT, PhantomData)).map(Self)
    }
}
