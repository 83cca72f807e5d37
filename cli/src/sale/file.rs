//! A sale's file, as the body of a `PUT`. Numbers keep their digits, and the router does all the checking.

use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use router::sheets::{MAX_FILE_BYTES, text_of};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toml::de::{DeTable, DeValue};

use crate::client::Client;
use crate::output::{elements, plain};

/// Names, each with its value as JSON.
type Fields = Vec<(String, String)>;

/// Gives the sale's id and the body.
pub async fn read(client: &Client, path: &Path, sheet: Option<&Path>) -> Result<(String, String)> {
    let text = text_of(&fs::read(path)?)?;
    let mut fields = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        json_fields(&text).context("it is not a JSON object")?
    } else {
        toml_fields(DeTable::parse(&text).context("it is not TOML, and its name does not end in .json")?.get_ref())?
    };
    let ids: Vec<_> = fields.extract_if(.., |(name, _)| name == "id").collect();
    let [(_, id)] = &ids[..] else { bail!("it needs one `id`, such as \"spring-drop\", before the first item") };
    let id: String = serde_json::from_str(id).ok().context("its `id` must be in quotes")?;
    if let Some(sheet) = sheet {
        fields.retain(|(_, value)| value != "null");
        let text =
            |wanted: &str| fields.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.trim_matches('"'));
        ensure!(text("items").is_none(), "it has `items`, and so would --items. Keep them in one place");
        let currency = match (text("currency"), text("follows")) {
            (None, Some(earlier)) => {
                client.find_sale(earlier).await?.and_then(|sale| sale["currency"].as_str().map(Into::into))
            }
            (own, _) => own.map(String::from),
        };
        let items = items_in(client, sheet, currency).await;
        fields.push(("items".into(), items.with_context(|| format!("can't use the items in {}", sheet.display()))?));
    }
    Ok((id, object(fields)))
}

async fn items_in(client: &Client, sheet: &Path, currency: Option<String>) -> Result<String> {
    ensure!(
        fs::metadata(sheet)?.len() <= MAX_FILE_BYTES as u64,
        "it is over the limit of {} MiB",
        MAX_FILE_BYTES >> 20
    );
    let request = client.request(Method::POST, "/v1/sheets").query(&[("currency", currency)]).body(fs::read(sheet)?);
    let read: Value = client.send(request).await?;
    elements(&read["notes"]).iter().for_each(|note| eprintln!("{}", plain(note)));
    Ok(read["items"].to_string())
}

fn object(fields: Fields) -> String {
    let fields: Vec<_> = fields.into_iter().map(|(name, value)| format!("{}:{value}", json!(name))).collect();
    format!("{{{}}}", fields.join(","))
}

/// A name that is given twice stays so, for the router to refuse.
fn json_fields(text: &str) -> serde_json::Result<Fields> {
    struct AsWritten;
    impl<'de> Visitor<'de> for AsWritten {
        type Value = Fields;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
            let fields = std::iter::from_fn(|| map.next_entry::<String, &RawValue>().transpose());
            fields.map(|field| field.map(|(name, value)| (name, value.get().into()))).collect()
        }
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    let fields = reader.deserialize_map(AsWritten)?;
    reader.end().map(|()| fields)
}

fn toml_fields(table: &DeTable) -> Result<Fields> {
    let field = |name: &str, value| Ok((name.into(), toml_as_json(value).with_context(|| format!("in `{name}`"))?));
    table.iter().map(|(name, value)| field(name.get_ref(), value.get_ref())).collect()
}

fn toml_as_json(value: &DeValue) -> Result<String> {
    Ok(match value {
        DeValue::String(text) => json!(text).to_string(),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())?.to_string(),
        DeValue::Float(number) => {
            let digits = number.as_str().trim_start_matches('+');
            ensure!(serde_json::from_str::<&RawValue>(digits).is_ok(), "{digits} is not a number");
            digits.into()
        }
        DeValue::Boolean(truth) => truth.to_string(),
        DeValue::Datetime(time) => json!(time.to_string()).to_string(),
        DeValue::Array(values) => {
            let values = values.iter().map(|value| toml_as_json(value.get_ref())).collect::<Result<Vec<_>>>()?;
            format!("[{}]", values.join(","))
        }
        DeValue::Table(table) => object(toml_fields(table)?),
    })
}
