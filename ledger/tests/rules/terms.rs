use stockade_ledger::terms::{Details, Draft, Edit, ItemDraft, Limit, Settings, Terms};

fn item(sku: &str, stock: Option<u64>, price: Option<&str>) -> ItemDraft {
    let details = Details { price: price.map(|price| price.parse().unwrap()), ..Details::default() };
    ItemDraft { sku: sku.into(), stock, details }
}

fn draft() -> Draft {
    let settings = Settings { name: Some("Drop".into()), currency: "EUR".parse().ok(), ..Settings::default() };
    Draft { settings, items: Some(vec![item("A", Some(5), Some("1.5")), item("B", Some(7), Some("2"))]) }
}

fn current() -> Terms {
    draft().into_terms(Edit::Restate, None).unwrap()
}

fn items(draft: &mut Draft) -> &mut Vec<ItemDraft> {
    draft.items.as_mut().unwrap()
}

/// The field that is named if the changed draft is refused.
fn fault(edit: Edit, change: fn(&mut Draft)) -> Option<String> {
    let mut draft = draft();
    change(&mut draft);
    draft.into_terms(edit, Some(&current())).err().map(|invalid| invalid.field)
}

#[test]
fn defaults_follow_from_what_is_given() {
    let mut terms = current();
    let limits = |terms: &Terms| (terms.per_buyer(), terms.per_buyer_of(&terms.items[0]));
    assert_eq!((terms.hold_seconds(), terms.max_hold_seconds()), (600, 3600));
    assert_eq!(limits(&terms), (Limit::Unlimited, Limit::Units(1)));
    terms.settings.hold_seconds = Some(7200);
    assert_eq!(terms.max_hold_seconds(), 7200);
    for limit in [Limit::Units(3), Limit::Unlimited] {
        terms.settings.per_buyer = Some(limit);
        assert_eq!(limits(&terms), (limit, limit));
    }
}

#[test]
fn leaving_something_out_takes_a_replace() {
    let changes: [(_, fn(&mut Draft)); 2] =
        [("name", |draft| draft.settings.name = None), ("items", |draft| drop(items(draft).pop()))];
    for (field, change) in changes {
        assert_eq!(fault(Edit::Restate, change).as_deref(), Some(field));
        assert_eq!(fault(Edit::Replace, change), None);
    }
    assert_eq!(fault(Edit::Restate, |draft| items(draft)[1].details.price = None).as_deref(), Some("items[1].price"));
}

#[test]
fn a_patch_changes_only_what_it_names() {
    let items = Some(vec![item("B", Some(9), None), item("C", Some(1), Some("3"))]);
    let patched = Draft { settings: Settings::default(), items }.into_terms(Edit::Patch, Some(&current())).unwrap();
    let mut expected = draft();
    self::items(&mut expected)[1].stock = Some(9);
    self::items(&mut expected).push(item("C", Some(1), Some("3")));
    assert_eq!(Ok(patched), expected.into_terms(Edit::Restate, None));
}

#[test]
fn bad_terms_are_refused_by_the_name_of_the_field() {
    let cases: [(_, fn(&mut Draft)); 11] = [
        ("items", |draft| draft.items = None),
        ("items", |draft| items(draft).clear()),
        ("items[1].sku", |draft| items(draft)[1].sku = "A".into()),
        ("items[0].stock", |draft| items(draft)[0].stock = None),
        ("items[0].stock", |draft| items(draft)[0].stock = Some(1_000_000_000_001)),
        ("items[0].price", |draft| draft.settings.currency = None),
        ("items[0].price", |draft| draft.settings.currency = "JPY".parse().ok()),
        ("ends_at", |draft| (draft.settings.starts_at, draft.settings.ends_at) = (Some(5), Some(5))),
        ("max_hold_seconds", |draft| draft.settings.max_hold_seconds = Some(599)),
        ("per_buyer", |draft| draft.settings.per_buyer = Some(Limit::Units(0))),
        ("test", |draft| draft.settings.test = Some(true)),
    ];
    for (field, change) in cases {
        assert_eq!(fault(Edit::Replace, change).as_deref(), Some(field));
    }
}
