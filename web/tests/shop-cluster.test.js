// A shop as it is deployed: two routers behind a load balancer, and its own sign-in instead of accounts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startProxy } from "./harness/proxy.js";
import { button, inHours, link, seeHeading, seeHeldOrder, seeText, useShop } from "./harness/shop.js";
import { startCluster } from "./harness.js";

const SIGN_IN_URL = "https://shop.example/sign-in?from=sale";
const SHOP_NAME = "Lamps <b>& more</b>";

const routerFlags = ["--sign-in-url", SIGN_IN_URL, "--shop-name", SHOP_NAME];
const shop = useShop(() => startCluster({ routers: 2, routerFlags }));

/** With no limit, only the idempotency key stands between a repeated request and a second order. */
const UNLIMITED = { per_buyer: "unlimited" };

async function assertOnlyOrder(page, sale) {
  const shown = await seeHeldOrder(page);
  assert.deepEqual(
    (await shop.ordersIn(sale)).map(({ id }) => id),
    [shown],
  );
}

test("the shop's sign-in hands a buyer over with a token", async (t) => {
  const lamp = await shop.createSale("handover", { checkout_url: "https://shop.example/pay?lang=en" });
  const page = await shop.visit(t, lamp, { expectedFailures: [401] });
  // The trip to the shop is noted, and called off before it begins.
  await page.evaluate(() => {
    navigation.onnavigate = (event) => {
      window.destination = event.destination.url;
      event.preventDefault();
      navigation.onnavigate = null;
    };
  });
  await button(page, "Sign in to buy").click();
  const returnTo = shop.stockade.url + lamp;
  assert.equal(await page.evaluate("destination"), `${SIGN_IN_URL}&return_to=${encodeURIComponent(returnTo)}`);

  await page.goto(`${returnTo}#token=not.a.token`);
  await seeText(page, "Your sign-in has expired.");

  await page.goto(`${returnTo}#token=${shop.stockade.buyerToken("u-1042")}`);
  await seeText(page, "u-1042");
  assert.equal(page.url(), returnTo);
  await button(page, "Buy now").click();
  const id = await seeHeldOrder(page);
  assert.equal(await link(page, "Pay $20.00").getAttribute("href"), `https://shop.example/pay?lang=en&order=${id}`);
  assert.equal((await shop.ordersIn("handover"))[0].buyer, "u-1042");

  const asked = page.waitForEvent("dialog");
  const visit = page.goto(`${returnTo}#token=${shop.stockade.buyerToken("another")}`, { waitUntil: "commit" });
  assert.match((await asked).message(), /signed in as u-1042.*as another/);
  await Promise.all([visit, (await asked).dismiss()]);
  await seeText(page, "u-1042");
  await seeText(page, SHOP_NAME);
  await button(page, "Sign out").click();
  await button(page, "Sign in to buy").waitFor();
});

test("a pause that outlasts a pass does not cost the buyer their turn", async (t) => {
  const lamp = await shop.createSale("pause", { entry: { queue: true, pass_seconds: 15 } });
  const page = await shop.visit(t, lamp, { buyer: "patient" });
  await button(page, "Join the queue").click();
  await seeHeading(page, "It’s your turn");
  await shop.stockade.admin("POST", "/v1/sales/pause/pause");
  await seeText(page, "You keep your place");
  await page.waitForTimeout(15_000);
  await shop.stockade.admin("POST", "/v1/sales/pause/resume");
  await button(page, "Buy now").click();
  await seeHeldOrder(page);
});

test("the orders of past sales are read only when asked for", async (t) => {
  await shop.createSale("past", { hold_seconds: 0 });
  await shop.orderFor("regular", "past");
  await shop.stockade.admin("PATCH", "/v1/sales/past", { ends_at: inHours(-2) });
  const page = await shop.visit(t, "/orders", { buyer: "regular" });
  await seeText(page, "no orders in the current sales");
  await button(page, "Show orders from past sales").click();
  await link(page, "Lamp").waitFor();
});

test("a refusal is not believed while an unanswered copy of the order can still get through", async (t) => {
  const lamp = await shop.createSale("doubt", UNLIMITED);
  const page = await shop.visit(t, lamp, { buyer: "unsure", expectedFailures: [504, 409] });
  const answers = [
    { status: 504, json: { code: "outcome_unknown" } },
    { status: 409, json: { code: "sold_out" } },
  ].map((answer) => ({ ...answer, contentType: "application/problem+json" }));
  await page.route("**/doubt/orders", (route) =>
    answers.length > 0 ? route.fulfill(answers.shift()) : route.continue(),
  );
  await button(page, "Buy now").click();
  await assertOnlyOrder(page, "doubt");
});

test("a reload while the reply is on its way finds the same order", async (t) => {
  const lamp = await shop.createSale("reload", UNLIMITED);
  const proxy = await startProxy(t, shop.stockade.routers);
  const page = await shop.visit(t, lamp, { buyer: "impatient", origin: proxy.url, expectedFailures: ["network"] });
  await Promise.all([proxy.withholdNextOrder(), button(page, "Buy now").click()]);
  await page.reload({ waitUntil: "commit" });
  await assertOnlyOrder(page, "reload");
});

test("a router that dies with the reply neither loses the order nor doubles it", async (t) => {
  const lamp = await shop.createSale("crash", UNLIMITED);
  const proxy = await startProxy(t, shop.stockade.routers);
  const page = await shop.visit(t, lamp, { buyer: "unlucky", origin: proxy.url, expectedFailures: [502, "network"] });
  const [answerBadGateway] = await Promise.all([proxy.withholdNextOrder(), button(page, "Buy now").click()]);
  await proxy.killRouter();
  answerBadGateway();
  await assertOnlyOrder(page, "crash");
});
