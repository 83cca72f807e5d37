// A shop as it is deployed: two routers behind a load balancer, and its own sign-in instead of accounts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startProxy } from "./harness/proxy.js";
import { button, link, seeHeldOrder, seeText, useShop } from "./harness/shop.js";
import { startCluster } from "./harness.js";

const SIGN_IN_URL = "https://shop.example/sign-in?from=sale";

const shop = useShop(() => startCluster({ routers: 2, routerFlags: ["--sign-in-url", SIGN_IN_URL] }));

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
