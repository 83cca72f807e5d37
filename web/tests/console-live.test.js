// The operator watches a sale and the cluster.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { figure, panel, press, rowsOf, see, useConsole } from "./console-fixture.js";
import { assertAccessible, eventually } from "./harness.js";

const operator = useConsole({ routers: 2 });

test("the live view counts orders that went through another router", async (t) => {
  await operator.putSale("rush", { items: [{ sku: "mug", stock: 9 }] });
  const page = await operator.open(t, "/sales/rush/live");
  assert.notEqual(new URL(page.url()).origin, operator.stockade.url);
  await see(page, "Nobody has tried to order");

  const orders = await Promise.all(Array.from({ length: 7 }, (_, at) => operator.order("rush", `buyer-${at}`, "mug")));
  await assert.rejects(operator.order("rush", "buyer-0", "mug"), /limit_reached/);
  await operator.stockade.admin("POST", `/v1/orders/${orders[0].id}/confirm`, {});

  await eventually(async () => {
    assert.deepEqual(await rowsOf(panel(page, "Answers")), [
      ["Ordered created", "", "7", "87.5%"],
      ["Buyer's limit reached limit_reached", "", "1", "12.5%"],
    ]);
    const [whole, ...shards] = await rowsOf(panel(page, "Stock"));
    assert.deepEqual(whole, ["Whole sale", "", "1", "6", "2"]);
    assert.deepEqual(
      shards.map(([name]) => name),
      ["Shard 1", "Shard 2", "Shard 3"],
    );
  });
  for (const marks of [".chart path.created", ".chart path.p99"]) {
    assert.ok(await page.locator(marks).evaluate((path) => path.getBBox().y < 100), `${marks} rises above the axis`);
  }
  await assertAccessible(page);
});

test("the queue shows, in Chinese and at the width of a phone", async (t) => {
  await operator.putSale("line", { entry: { queue: true }, items: [{ sku: "mug", stock: 1 }] });
  for (const buyer of ["ann", "bob", "cy"]) await operator.stockade.admin("POST", "/v1/sales/line/pass", { buyer });
  const page = await operator.open(t, "/sales/line/live", { viewport: { width: 360, height: 740 } });
  await press(page, "中文");
  await eventually(async () => assert.equal(await figure(page, "排队中"), "2"));
  await panel(page, "排队").getByRole("img").waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  await assertAccessible(page);
});

test("the cluster's page has its nodes, leaders, findings and a failing webhook's backlog", async (t) => {
  const shop = createServer((_, response) => response.writeHead(500).end()).listen(0, "127.0.0.1");
  t.after(() => shop.close().closeAllConnections());
  await once(shop, "listening");
  await operator.stockade.admin("PUT", "/v1/webhooks/shop", { url: `http://127.0.0.1:${shop.address().port}/` });
  await operator.putSale("hooked", { items: [{ sku: "mug", stock: 1 }] });
  await operator.order("hooked", "ann", "mug");
  await eventually(async () => assert.ok((await operator.stockade.admin("GET", "/v1/webhooks/shop")).failure));

  const page = await operator.open(t, "/cluster");
  assert.equal(await figure(page, "Nodes up"), "1 / 1");
  assert.equal(await figure(page, "Feed to Postgres"), "Off");
  await eventually(async () => {
    const groups = ["Catalog", "Shard 1", "Shard 2", "Shard 3"].map((name) => [name, "a", "0", "a"]);
    assert.deepEqual(await rowsOf(panel(page, "Groups")), groups);
    assert.ok(
      (await rowsOf(panel(page, "Doctor"))).some(([check, level]) => check === "Postgres" && level === "Warning"),
    );
    const [[, state, backlog]] = await rowsOf(panel(page, "Webhooks"));
    assert.match(state, /^Failing .*500/);
    assert.equal(backlog, "1");
  });
  await assertAccessible(page);
});

test("an outage shows as one, with no stale figures, and ends by itself", async (t) => {
  await operator.putSale("dark", { items: [{ sku: "mug", stock: 4321 }] });
  const page = await operator.open(t, "/sales/dark/live", { expectedFailures: ["network"] });
  await see(page, "4,321");

  await page.context().setOffline(true);
  await see(page.getByRole("alert"), "The router does not answer.");
  assert.equal(await page.getByText("4,321").count(), 0);
  await assertAccessible(page);

  await page.context().setOffline(false);
  await see(page, "4,321");
});
