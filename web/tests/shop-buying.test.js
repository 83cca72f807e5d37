import assert from "node:assert/strict";
import { test } from "node:test";
import { button, focusedText, link, seeAlert, seeHeading, seeHeldOrder, seeText, useShop } from "./harness/shop.js";
import { assertAccessible, startDev } from "./harness.js";

const shop = useShop(startDev);

test("a buyer registers, passes the check, waits in the queue, buys and pays", async (t) => {
  const entry = { challenge: "work", work_bits: 12, queue: true, pass_seconds: 3600 };
  await shop.createSale("drop", { name: "Lamp drop", entry, checkout_url: "/dev/pay" }, { stock: 1, per_buyer: 2 });
  const onlyUnit = await shop.orderFor("early", "drop");

  const page = await shop.visit(t, "/", { expectedFailures: [400, 403] });
  await seeHeading(page, "Coming up");
  await assertAccessible(page);
  await link(page, "Lamp drop").click();
  await seeText(page, "1 item");
  await link(page, "$20.00").click();

  await button(page, "Sign in to buy").click();
  await button(page, "Create account").click();
  await page.getByLabel("Email or phone number").fill("Buyer@example.com");
  await page.getByLabel("Password").fill("short");
  await page.keyboard.press("Enter");
  await seeText(page, "A password has 8 to 256 characters.");
  await assertAccessible(page);
  await page.getByLabel("Password").fill("long enough");
  await page.keyboard.press("Enter");

  await button(page, "Join the queue").click();
  await seeHeading(page, "You’re in the queue");
  await page.reload();
  await seeText(page, /^Your place1$/);
  await assertAccessible(page);

  await shop.stockade.admin("POST", `/v1/orders/${onlyUnit.id}/cancel`);
  await shop.stockade.admin("PATCH", "/v1/sales/drop", { items: [{ sku: "lamp", stock: 2 }] });
  await seeHeading(page, "It’s your turn");
  await seeText(page, "2 left");
  await button(page, "One more").click();
  await assertAccessible(page);
  await button(page, "Buy now").dblclick();

  const id = await seeHeldOrder(page);
  await assertAccessible(page);
  await link(page, "Pay $40.00").click();
  await seeHeading(page, "Pretend payment");
  await assertAccessible(page);
  await button(page, "Pretend to pay").click();
  await seeHeading(page, "It’s yours");

  await link(page, "My orders").first().click();
  await link(page, /Lamp × 2.*Confirmed/).waitFor();
  await assertAccessible(page);
  const own = (await shop.ordersIn("drop")).filter(({ buyer }) => buyer === "stockade:buyer@example.com");
  assert.deepEqual(
    own.map((order) => [order.id, order.status, order.total]),
    [[id, "confirmed", "40.00"]],
  );

  await button(page, "Sign out").click();
  await seeText(page, "Sign in to see your orders.");
  await page.reload();
  await seeText(page, "Sign in to see your orders.");
});

test("of two buyers who race for the last unit, one gets it and the other is told why not", async (t) => {
  const lamp = await shop.createSale("last", {}, { stock: 1 });
  const pages = [];
  const waiting = [];
  for (const buyer of ["left", "right"]) {
    const page = await shop.visit(t, lamp, { buyer, expectedFailures: [409] });
    // Neither order leaves before both are on their way.
    await page.route("**/orders", (route) => waiting.push(route) === 2 && waiting.map((each) => each.continue()));
    await button(page, "Buy now").waitFor();
    pages.push(page);
  }
  await Promise.all(pages.map((page) => button(page, "Buy now").click()));

  const outcome = /It’s reserved for you|Other buyers have reserved the last ones/;
  await Promise.all(pages.map((page) => seeText(page, outcome)));
  const orders = await shop.ordersIn("last");
  assert.equal(orders.length, 1);
  const [winner, loser] = orders[0].buyer === "left" ? pages : pages.toReversed();
  assert.equal(await seeHeldOrder(winner), orders[0].id);
  await seeAlert(loser, "Other buyers have reserved the last ones");
});

test("a buyer orders, meets the limit, cancels and orders anew, by keyboard", async (t) => {
  const lamp = await shop.createSale("keys", { entry: {} });
  const page = await shop.visit(t, lamp, { buyer: "typist", expectedFailures: [409] });
  await button(page, "Buy now").press("Enter");
  const first = await seeHeldOrder(page);

  await page.goBack();
  await seeAlert(page, "You have an unpaid order in this sale.");
  await button(page, "Buy now").press("Enter");
  await seeAlert(page, "That would take you over the limit per buyer.");
  assert.equal(await focusedText(page), "Buy this item");
  await link(page, "View your order").press("Enter");

  await button(page, "Cancel order").press("Enter");
  assert.match(await focusedText(page), /^Cancel this order\?/);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await seeHeading(page, "Your order is cancelled");

  await link(page, "Back to the item").press("Enter");
  await button(page, "Buy now").press("Enter");
  assert.notEqual(await seeHeldOrder(page), first);
  assert.deepEqual(
    (await shop.ordersIn("keys")).map(({ status }) => status),
    ["cancelled", "held"],
  );
});

test("a buyer who asks for more than is left is offered the rest", async (t) => {
  const lamp = await shop.createSale("few", {}, { stock: 2, per_buyer: 5 });
  const page = await shop.visit(t, lamp, { buyer: "eager", expectedFailures: [409] });
  await page.getByLabel("Quantity").fill("4");
  await button(page, "Buy now").click();
  await seeAlert(page, "Only 2 are left");
  await button(page, "Buy now").click();
  await seeHeldOrder(page);
  await seeText(page, "$20.00 × 2");
});

test("a wrong answer to a sum brings a new one", async (t) => {
  const lamp = await shop.createSale("sums", { entry: { challenge: "sum" } });
  const page = await shop.visit(t, lamp, { buyer: "guesser", expectedFailures: [403] });
  await button(page, "Start the check").click();
  const picture = page.getByRole("img", { name: "A sum to solve" });
  const first = await picture.getAttribute("src");
  // No sum is this small. The field has the focus already.
  await page.keyboard.type("7\n");
  await seeText(page, "That wasn’t it.");
  assert.notEqual(await picture.getAttribute("src"), first);
  await assertAccessible(page);
});
