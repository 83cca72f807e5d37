use std::fs;

use serde_json::{Value, json};

use crate::harness::Cluster;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");

#[tokio::test]
async fn items_come_from_a_sheet_as_it_was_saved_or_every_fault_is_named_and_nothing_changes() {
    let mut cluster = Cluster::running(1, 1);
    let api = cluster.router("").await;
    let apply = |sheet: &str| cluster.run(&api, &format!("sale apply {EXAMPLES}/catalog.toml --json --items {sheet}"));
    let apply_text = |text: &str| fs::write(cluster.path("items"), text).map(|()| apply("items")).unwrap();
    let sale = |output: String| serde_json::from_str::<Value>(&output).unwrap();

    let first = sale(apply(&format!("{EXAMPLES}/catalog.csv")).succeeds());
    let shown =
        |field: &str| Value::from_iter(first["items"].as_array().unwrap().iter().map(|item| item[field].clone()));
    assert_eq!(
        (shown("sku"), shown("name")),
        (json!(["00123", "00456", "cable-2m"]), json!(["手机", "Case, clear", "Câble"]))
    );
    assert_eq!(
        (shown("price"), shown("per_buyer")),
        (json!(["1999.00", "49.90", "19.50"]), json!([1, 5, "unlimited"]))
    );

    // In this one, the second SKU is the number 456 in the format 00000.
    assert_eq!(sale(apply(&format!("{EXAMPLES}/catalog.xlsx")).succeeds())["version"], 1);
    let german = "\u{feff}Frühling;;\r\n\r\nSKU;Name;Stock;Price;List Price;Per buyer;Notiz\r\n00123;手机;1.000;1.999,00 ¥;2.999;1;x\r\n;;;\r\n\
                  00456;Case, clear;25.000;49,90;;5\r\ncable-2m; Câble ;300;19,5;29;Unlimited\r\nSumme;;26.300\r\n";
    assert_eq!(sale(apply_text(german).succeeds())["version"], 1);

    let faults = apply_text(
        "sku,stock,price\r\n\r\nA,5,1.234\r\nA,,9\r\n\"two\nlines\",1,1\r\n\r\n6.9E+12,1.5,$3\r\nB,1,000,5\r\n",
    )
    .stderr;
    let places: Vec<_> =
        faults.lines().skip(1).map(|line| line.split_whitespace().take(4).collect::<Vec<_>>().join(" ")).collect();
    let expected = [(3, 'C'), (4, 'A'), (4, 'B'), (5, 'A'), (7, 'A'), (7, 'B'), (7, 'C'), (8, 'D')];
    assert_eq!(places, expected.map(|(row, column)| format!("row {row}, column {column}")), "{faults}");
    apply_text("sku;stock;price\nA;1.000;5\n").fails_saying("could be 1 or 1000");
    apply_text("sku,stock,price,per_byer\nA,1,5,2\n").fails_saying("If it is `per_buyer`");
    apply_text("article,stock\nA,1\n").fails_saying("with `sku` among them");
    cluster.run(&api, &format!("sale apply {EXAMPLES}/spring.toml --items items")).fails_saying("in one place");
    assert_eq!(api.get("/v1/sales/catalog").await.body["version"], 1);
}
