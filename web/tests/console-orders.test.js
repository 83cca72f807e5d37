// The operator looks after orders and buyers.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { agree, field, fillIn, follow, panel, press, rowsOf, see, useConsole } from "./console-fixture.js";
import { assertAccessible, eventually } from "./harness.js";

const operator = useConsole({ routerFlags: ["--accounts"] });
const readOrder = ({ id }) => operator.stockade.admin("GET", `/v1/orders/${id}`);
const buyersShown = async (page) => (await rowsOf(page)).map(([, buyer]) => buyer);

test("orders are found, confirmed, refunded, cancelled and audited", async (t) => {
  await operator.putSale("shop", { currency: "USD", items: [{ sku: "mug", price: "9.50", stock: 100 }] });
  const paid = await operator.order("shop", "ann+1@example.com", "mug");
  const unpaid = await operator.order("shop", "bob", "mug");
  await Promise.all(Array.from({ length: 28 }, (_, at) => operator.order("shop", `crowd-${at}`, "mug")));
  const page = await operator.open(t, "/orders", { expectedFailures: [404] });

  await fillIn(page, { "Order id": "NOSUCHORDER" });
  await press(page, "Find the order");
  await see(page, "There is no order with this id.");
  await assertAccessible(page);
  await fillIn(page, { "Order id": ` ${paid.id} ` });
  await press(page, "Find the order");
  await press(page, "Confirm order");
  await fillIn(page, { "Payment reference": "pay_1" });
  await agree(page, "Confirm order", "The order is confirmed.");
  await see(panel(page, "Details"), "pay_1");
  await assertAccessible(page);
  await press(page, "Refund order");
  await field(page, "Put the units back on sale").check();
  await agree(page, "Refund order", "The order is refunded.");

  await follow(page, "Orders");
  await fillIn(page, { "Sale id": "shop", Buyer: "bob" });
  await press(page, "Find their orders");
  await follow(page, unpaid.id);
  await press(page, "Cancel order");
  // The dialog starts on "Back", so a stray Enter cancels nothing.
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  assert.equal((await readOrder(unpaid)).status, "held");
  await press(page, "Cancel order");
  await agree(page, "Cancel order", "The order is cancelled.");

  await page.goto("/console#/sales/shop/orders");
  await press(page, "Next");
  await see(page, "Page 2");
  assert.equal((await rowsOf(page)).length, 5);
  await assertAccessible(page);
  await field(page, "Status").selectOption("Refunded");
  await press(page, "Search");
  await eventually(async () => assert.deepEqual(await buyersShown(page), [paid.buyer]));

  await follow(page, "Audit");
  await press(page, "Run the audit");
  await see(page, "The sale balances");
  assert.deepEqual(await rowsOf(page), [["mug", "100", "72", "28", "0", "0"]]);
  await assertAccessible(page);
});

test("a bot is blocked and loses its holds, and the others' are extended by the server's clock", async (t) => {
  await operator.putSale("rush", { items: [{ sku: "mug", stock: 10, per_buyer: 5 }] });
  const [bot, human] = [await operator.order("rush", "bot", "mug"), await operator.order("rush", "ann", "mug")];
  const page = await operator.open(t, "/buyers");
  await page.clock.setFixedTime(new Date("2020-01-01"));

  await fillIn(panel(page, "Block a buyer"), { Buyer: "bot" });
  await press(page, "Block");
  await agree(page, "Block", "bot is blocked.");
  await assert.rejects(operator.order("rush", "bot", "mug"), /buyer_blocked/);
  await see(panel(page, "Blocked buyers"), "bot");
  await assertAccessible(page);
  await press(page, "Unblock bot");
  await see(page, "Nobody is blocked.");
  await operator.order("rush", "bot", "mug");

  await page.goto("/console#/sales/rush/holds");
  await fillIn(panel(page, "Cancel a buyer's holds"), { Buyer: "bot" });
  await assertAccessible(page);
  await press(page, "Cancel holds");
  await agree(page, "Cancel holds", "Cancelled 2 holds.");
  assert.equal((await readOrder(bot)).status, "cancelled");

  await fillIn(page, { "Minutes from now": "120" });
  await press(page, "Extend holds");
  await agree(page, "Extend holds", "Extended 1 hold. 1 stopped short");
  const { created_at, expires_at } = await readOrder(human);
  assert.equal(Date.parse(expires_at) - Date.parse(created_at), 3_600_000);
});

test("a reset lets an account's owner register again", async (t) => {
  const page = await operator.open(t, "/buyers");
  async function register() {
    const data = { login: "ann@example.com", password: "a long password" };
    return (await page.request.post("/v1/accounts", { data, headers: { "Stockade-Session": "1" } })).status();
  }
  assert.deepEqual([await register(), await register()], [201, 409]);
  await fillIn(panel(page, "Reset a password"), { Buyer: "stockade:ann@example.com" });
  await press(page, "Reset password");
  await agree(page, "Reset password", "can register again");
  assert.equal(await register(), 201);
});

test("markup in a name and a formula in a buyer stay text, on the pages and in the export", async (t) => {
  const [markup, formula] = ["<img src=x onerror=alert(1)>", "=1+1"];
  await operator.putSale("odd", { name: markup, items: [{ sku: "odd", name: markup, stock: 5 }] });
  const { id } = await operator.order("odd", formula, "odd");
  const page = await operator.open(t, "/sales");
  async function assertShownAsText(within, ...texts) {
    for (const each of texts) await see(within, each);
    assert.equal(await page.locator("img[src=x]").count(), 0);
  }

  await assertShownAsText(page.getByRole("table"), markup);
  await follow(page, markup);
  await follow(page, "Items");
  await press(page, "Restock odd");
  await assertShownAsText(page.getByRole("dialog"), `Restock ${markup}`);
  await press(page, "Back");
  await follow(page, "Terms");
  assert.equal(await field(page, "Name").inputValue(), markup);
  await page.goto(`/console#/orders/${id}`);
  await assertShownAsText(page, formula, markup);
  await follow(page, formula);
  await see(page, `Orders of ${formula}`);
  await assertShownAsText(page.getByRole("table"), formula, markup);

  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export all as CSV")]);
  assert.equal(download.suggestedFilename(), "odd-orders.csv");
  const [, row] = (await text(await download.createReadStream())).split(/\r?\n/);
  assert.deepEqual(
    [id, `'${formula}`, markup].filter((cell) => !row.split(",").includes(cell)),
    [],
  );
});
