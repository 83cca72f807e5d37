// The operator sets sales up and changes them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { agree, errorOf, field, fillIn, follow, press, rowsOf, see, signIn, useConsole } from "./console-fixture.js";
import { assertAccessible, eventually } from "./harness.js";

const operator = useConsole();
const itemRow = (page, number) => page.getByRole("group", { name: `Item ${number}`, exact: true });
const csv = (text) => ({ name: "items.csv", mimeType: "text/csv", buffer: Buffer.from(text) });

test("only the admin key signs in, and only the tab keeps it", async (t) => {
  const { keys } = operator.stockade;
  const page = await operator.openSignedOut(t, "/sales", { expectedFailures: [401, 403] });
  const key = field(page, "Admin key");
  await signIn(page, "密钥");
  assert.match(await errorOf(key), /not the admin key/);
  await signIn(page, "a guess");
  assert.match(await errorOf(key), /not the admin key/);
  await signIn(page, keys.STOCKADE_SERVER_KEY);
  assert.match(await errorOf(key), /This is the server key/);
  await assertAccessible(page);

  await signIn(page, keys.STOCKADE_ADMIN_KEY);
  await see(page, "There are no sales yet");
  await page.reload();
  await see(page, "There are no sales yet");
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });

  await press(page, "Sign out");
  await key.waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a sale is created with all its terms, and refusals show beside their fields", async (t) => {
  const taken = { name: "Not mine", items: [{ sku: "a", stock: 1 }] };
  await operator.putSale("taken", taken);
  const page = await operator.open(t, "/sales", { timezoneId: "Asia/Shanghai", expectedFailures: [400, 412] });
  await follow(page, "New sale");
  await see(page, "Times are in your time zone, Asia/Shanghai.");
  await field(page, "Show the stock").uncheck();
  await field(page, "Require a pass").check();
  await field(page, "Queue").check();
  await field(page, "Challenge").selectOption("Proof of work");
  await field(page, "Who may order").selectOption("Only the shop's backend");
  await fillIn(page, {
    "Sale id": "spring",
    "Sale name": "Spring drop",
    Currency: "cny",
    "Checkout URL": "/pay",
    "Visible from": "2099-03-01T09:30",
    Starts: "2099-03-01T10:00",
    Ends: "2099-03-01T09:45",
    "Hold, in seconds": "300",
    "Longest hold, in seconds": "900",
    "Units per buyer": "unlimited",
    "Rate limit": "500",
    "Pass, in seconds": "60",
    "Difficulty, in bits": "12",
  });
  await itemRow(page, 1).getByText("Description and picture").click();
  await fillIn(itemRow(page, 1), {
    SKU: "phone",
    Name: "Phone",
    Price: "1999.001",
    "List price": "2999.00",
    Stock: "10",
    "Per buyer": "2",
    Description: "Black.\nBoxed.",
    "Picture URL": "/phone.png",
  });

  await press(page, "Create sale");
  assert.equal(await errorOf(field(page, "Ends")), "“Ends” must be later than “Starts”");
  await assertAccessible(page);
  await fillIn(page, { Ends: "2099-03-01T12:00" });
  await press(page, "Create sale");
  assert.match(await errorOf(field(page, "Price")), /too many decimals/);
  await fillIn(page, { Price: "1999.00", "Sale id": "taken" });
  await press(page, "Create sale");
  assert.match(await errorOf(field(page, "Sale id")), /exists already/);
  assert.deepEqual(await operator.termsOf("taken"), taken);
  await fillIn(page, { "Sale id": "spring" });
  await press(page, "Create sale");
  await see(page, "From Mar 1, 2099, 10:00 AM GMT+8");

  const phone = { sku: "phone", name: "Phone", price: "1999.00", list_price: "2999.00", stock: 10, per_buyer: 2 };
  assert.deepEqual(await operator.termsOf("spring"), {
    name: "Spring drop",
    currency: "CNY",
    checkout_url: "/pay",
    show_stock: false,
    visible_at: "2099-03-01T01:30:00.000Z",
    starts_at: "2099-03-01T02:00:00.000Z",
    ends_at: "2099-03-01T04:00:00.000Z",
    hold_seconds: 300,
    max_hold_seconds: 900,
    per_buyer: "unlimited",
    orders_per_second: 500,
    callers: "server",
    entry: { queue: true, challenge: "work", pass_seconds: 60, work_bits: 12 },
    items: [{ ...phone, description: "Black.\nBoxed.", image_url: "/phone.png" }],
  });
  await follow(page, "Sales");
  await page.getByRole("link", { name: "Spring drop" }).waitFor();
  await assertAccessible(page);
});

test("a stale form is refused, and an edit changes only what was edited", async (t) => {
  const items = [
    { sku: "a", stock: 5 },
    { sku: "b", stock: 5 },
  ];
  const starts_at = "2020-01-01T00:00:01.234Z";
  await operator.putSale("edited", { starts_at, per_buyer: 3, items });
  const page = await operator.open(t, "/sales/edited/terms", { expectedFailures: [412] });
  await fillIn(page, { "Sale name": "Stale" });
  await operator.stockade.admin("PATCH", "/v1/sales/edited", { hold_seconds: 77 });
  await press(page, "Save changes");
  await see(page, "has been changed since you began");
  assert.deepEqual(await operator.termsOf("edited"), { starts_at, per_buyer: 3, hold_seconds: 77, items });

  await press(page, "Start again");
  await press(page.getByRole("dialog"), "Start again");
  await eventually(async () => assert.equal(await field(page, "Hold, in seconds").inputValue(), "77"));
  await fillIn(page, { "Sale name": "Fresh", "Units per buyer": "" });
  await press(page, "Remove Item 2");

  // Neither a pause nor a look at another tab costs the edit.
  await press(page, "Pause");
  await agree(page, "Pause", "The sale is paused.");
  await follow(page, "Audit");
  await follow(page, "Terms");
  await see(page, "changes that you have not saved");
  await press(page, "Save changes");
  await see(page, "Take 1 item off sale?");
  await agree(page, "Remove and save", "The changes are saved.");
  assert.deepEqual(await operator.termsOf("edited"), { name: "Fresh", starts_at, hold_seconds: 77, items: [items[0]] });

  assert.equal((await operator.stockade.admin("GET", "/v1/sales/edited")).status, "paused");
  await press(page, "Resume");
  await agree(page, "Resume", "The sale has resumed.");
  await operator.order("edited", "ann", "a");
});

test("items are imported after a preview, restocked, and carried into a next round", async (t) => {
  const kept = { sku: "00123", price: "5.00", stock: 1, image_url: "/phone.png" };
  await operator.putSale("catalog", { currency: "CNY", items: [kept, { sku: "old", price: "1.00", stock: 1 }] });
  const page = await operator.open(t, "/sales/catalog/items", { expectedFailures: [400, 412] });
  const dialog = page.getByRole("dialog");
  const file = field(dialog, "CSV or xlsx file");

  await press(page, "Import items");
  await file.setInputFiles(csv("sku,price,stock\nx,1.00,many\ny,free,1\n"));
  await see(dialog, "This file can't be imported");
  assert.match(await dialog.getByRole("list").innerText(), /many.*\n.*free/);
  await press(dialog, "Apply to the sale");
  assert.match(await errorOf(file), /no faults/);
  await file.setInputFiles(csv("sku,price,stock,colour\nx,1.00,7,red\n"));
  await see(dialog, /colour.*left out/);
  await file.setInputFiles(fileURLToPath(new URL("../../examples/catalog.xlsx", import.meta.url)));
  await see(dialog, "2 new, 1 changed, 0 unchanged");
  await see(dialog, /¥5\.00 → /);
  await assertAccessible(page);
  assert.equal((await operator.termsOf("catalog")).items.length, 2);
  await dialog.getByLabel("Also remove the item").check();
  await agree(page, "Apply to the sale", "The items are imported.");
  const { items } = await operator.termsOf("catalog");
  assert.deepEqual(
    items.map(({ sku }) => sku),
    ["00123", "00456", "cable-2m"],
  );
  assert.deepEqual([items[0].stock, items[0].image_url], [1000, kept.image_url]);

  await press(page, "Restock 00123");
  await fillIn(dialog, { "Units to add": "50" });
  await operator.stockade.admin("PATCH", "/v1/sales/catalog", { items: [{ sku: "00123", stock: 1100 }] });
  await press(dialog, "Restock");
  await see(dialog, "has been changed since you began");
  await press(dialog, "Back");
  await press(page, "Restock 00123");
  await fillIn(dialog, { "Units to add": "50" });
  await agree(page, "Restock", "Added 50 units");
  await eventually(async () => assert.deepEqual((await rowsOf(page))[0].slice(3, 5), ["1,150", "1,150"]));
  await assertAccessible(page);

  await operator.stockade.admin("PATCH", "/v1/sales/catalog", { ends_at: new Date() });
  await follow(page, "Next round");
  await see(page, "Stock is what this round adds");
  await fillIn(page, { "Sale id": "catalog-2" });
  await fillIn(itemRow(page, 1), { Stock: "5" });
  await press(page, "Create sale");
  await see(page, "Follows catalog");
  await eventually(async () => assert.equal((await rowsOf(page))[0][3], "1,155 1,150 taken over"));
});

test("a test sale of 10,000 items opens by its id, and shows a page of them at a time", async (t) => {
  const items = Array.from({ length: 10_000 }, (_, at) => ({ sku: `sku-${at}`, stock: 1 }));
  await operator.putSale("large", { test: true, items });
  const page = await operator.open(t, "/sales", { expectedFailures: [400] });
  await fillIn(page, { "Sale id": "large" });
  await press(page, "Open");
  await follow(page, "Items");
  await press(page, "Next");
  await see(page, "26–50 of 10,000");
  assert.equal((await rowsOf(page)).length, 25);
  await page.getByRole("searchbox").fill("SKU-9876");
  await eventually(async () =>
    assert.deepEqual(
      (await rowsOf(page)).map(([item]) => item),
      ["sku-9876 sku-9876"],
    ),
  );

  await follow(page, "Edit items");
  await see(page, "1–10 of 10,000");
  await page.getByRole("searchbox").fill("sku-9876");
  await fillIn(page, { SKU: "sku-1" });
  await page.getByRole("searchbox").fill("");
  await press(page, "Save changes");
  await press(page, "Remove and save");
  assert.match(await errorOf(field(itemRow(page, "9,877"), "SKU")), /repeats "sku-1"/);
  assert.equal(await page.locator(".item-row").count(), 10);
});
