import assert from "node:assert/strict";
import { test } from "node:test";
import { button, focusedText, inHours, link, seeHeading, seeText, useShop } from "./harness/shop.js";
import { assertAccessible, eventually, startDev } from "./harness.js";

const shop = useShop(startDev);

/** The timer is compared with the true time around its reading, so a slow machine only delays the verdict. */
function assertCountsDownTo(page, timerName, deadline) {
  return eventually(async () => {
    const shown = await page.getByRole("timer", { name: timerName }).textContent();
    const seconds = shown.split(":").reduce((total, part) => total * 60 + Number(part), 0);
    const trueSeconds = (Date.parse(deadline) - Date.now()) / 1000;
    assert.ok(Math.abs(seconds - trueSeconds) < 5, `it shows ${shown} with ${trueSeconds} s to go`);
  });
}

for (const [way, offsetMs] of Object.entries({ fast: 600_000, slow: -600_000 })) {
  test(`the countdown and the hold timer are right when the browser's clock is 10 minutes ${way}`, async (t) => {
    const starts_at = inHours(2);
    const upcoming = await shop.createSale(`soon-${way}`, { starts_at, visible_at: inHours(-1) });
    await shop.createSale(`held-${way}`, { hold_seconds: 540 });
    const order = await shop.orderFor(way, `held-${way}`);

    const page = await shop.browser.openPage(t, shop.stockade.url);
    await page.clock.install({ time: Date.now() + offsetMs });
    await page.goto(`${upcoming}#token=${shop.stockade.buyerToken(way)}`);
    assert.ok(Math.abs((await page.evaluate(() => Date.now())) - Date.now()) > 300_000);
    await assertCountsDownTo(page, "Starts in", starts_at);
    assert.ok(await button(page, "Not open yet").isDisabled());
    await page.goto(`/order?id=${order.id}`);
    await assertCountsDownTo(page, "Time to pay", order.expires_at);
  });
}

test("markup in a name and a formula as a buyer are text on every page", async (t) => {
  const markup = "<img src=x onerror=alert(1)>";
  const lamp = await shop.createSale("markup", { name: markup }, { name: markup, description: markup });
  const { id } = await shop.orderFor("=1+1", "markup");
  const page = await shop.visit(t, "/", { buyer: "=1+1" });
  for (const path of ["/", "/sale?id=markup", lamp, `/order?id=${id}`, "/orders", `/dev/pay?order=${id}`]) {
    await page.goto(path);
    await page.getByRole("main").getByText(markup, { exact: true }).first().waitFor();
    await page.getByRole("banner").getByText("=1+1", { exact: true }).waitFor();
    assert.equal(await page.locator('img[src="x"]').count(), 0, path);
  }
});

test("a large sale is paged and searched", async (t) => {
  const items = Array.from({ length: 1000 }, (_, n) => ({ sku: `sku-${n}`, name: `Print ${n}`, price: "5", stock: 3 }));
  await shop.createSale("prints", { items });
  const page = await shop.visit(t, "/sale?id=prints");
  await seeText(page, "1,000 items");
  assert.equal(await page.getByRole("listitem").count(), 24);
  await assertAccessible(page);
  await link(page, "Page 42").click();
  await seeText(page, "Print 999");

  await page.getByRole("searchbox").pressSequentially("PRINT 77");
  await seeText(page, "11 matches");
  await page.keyboard.type("7");
  await seeText(page, /^1 match$/);
  await page.reload();
  await link(page, "Print 777").click();
  await seeHeading(page, "Print 777");
});

test("a sale that hides its stock shows no count", async (t) => {
  const page = await shop.visit(t, await shop.createSale("hidden", { show_stock: false }));
  await seeText(page, "In stock");
  await seeText(page, "60% off");
  assert.doesNotMatch(await page.getByRole("main").textContent(), /left/);
});

test("the language follows the browser until it is switched, and a missing sale is explained in both", async (t) => {
  const page = await shop.visit(t, "/sale?id=missing", { locale: "zh-CN", expectedFailures: [404] });
  await seeText(page, "该活动不存在或尚未公布。");
  assert.equal(await page.locator("html").getAttribute("lang"), "zh-Hans");
  await assertAccessible(page);
  await button(page, "English").click();
  await seeText(page, "There is no such sale");
  assert.equal(await focusedText(page), "中文");
  await page.reload();
  await seeText(page, "There is no such sale");
});

test("the item page weighs under 60 KB, pictures aside, and fits a small phone", async (t) => {
  const page = await shop.visit(t, "/item?sale=demo&sku=phone", { viewport: { width: 320, height: 568 } });
  await button(page, "Sign in to buy").waitFor();
  const files = await page.evaluate(() =>
    performance.getEntries().map(({ name, encodedBodySize }) => ({ name, bytes: encodedBodySize ?? 0 })),
  );
  const bytes = files.filter(({ name }) => !name.endsWith(".svg")).reduce((total, file) => total + file.bytes, 0);
  t.diagnostic(`${bytes} bytes`);
  assert.ok(bytes > 10_000 && bytes < 60_000, `${bytes} bytes`);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
});
