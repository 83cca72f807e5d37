// What the storefront's tests have in common.

import assert from "node:assert/strict";
import { after, before } from "node:test";
import { launchBrowser } from "./browser.js";
import { eventually } from "./wait.js";

/** Gives the tests of a file one Stockade, from `start`, and one browser. */
export function useShop(start) {
  const shop = new Shop();
  before(async () => {
    shop.stockade = await start();
    shop.browser = await launchBrowser();
  });
  after(() => Promise.all([shop.browser?.close(), shop.stockade?.stop()]));
  return shop;
}

class Shop {
  /** Creates a sale of ten lamps, but for what `terms` and `item` say. Gives the address of the lamp's page. */
  async createSale(id, terms = {}, item = {}) {
    const items = [{ sku: "lamp", name: "Lamp", price: "20", list_price: "50", stock: 10, ...item }];
    await this.stockade.admin("PUT", `/v1/sales/${id}`, { currency: "USD", items, ...terms });
    return `/item?sale=${id}&sku=lamp`;
  }

  /** Opens a page, with a handed-over token if there is a `buyer`. The other options are those of `openPage`. */
  async visit(test, path, { buyer, origin = this.stockade.url, ...options } = {}) {
    const page = await this.browser.openPage(test, origin, options);
    await page.goto(buyer ? `${path}#token=${this.stockade.buyerToken(buyer)}` : path);
    return page;
  }

  async ordersIn(sale) {
    return (await this.stockade.admin("GET", `/v1/sales/${sale}/orders`)).orders;
  }

  /** Orders one lamp as the shop's backend would. */
  async orderFor(buyer, sale) {
    const { pass } = await eventually(async () => {
      const answer = await this.stockade.admin("POST", `/v1/sales/${sale}/pass`, { buyer });
      assert.ok(answer.pass, "still in the queue");
      return answer;
    });
    const body = { buyer, items: [{ sku: "lamp" }] };
    return this.stockade.admin("POST", `/v1/sales/${sale}/orders`, body, { "Stockade-Pass": pass });
  }
}

export function button(page, name) {
  return page.getByRole("button", { name, exact: true });
}

export function link(page, name) {
  return page.getByRole("link", { name });
}

export function seeHeading(page, name) {
  return page.getByRole("heading", { name, exact: true }).waitFor();
}

export function seeText(page, text) {
  return page.getByText(text).first().waitFor();
}

export function seeAlert(page, text) {
  return page.getByRole("alert").getByText(text).waitFor();
}

export function focusedText(page) {
  return page.evaluate(() => document.activeElement.textContent);
}

/** Waits for the page of an order that is held, and gives the order's id. */
export async function seeHeldOrder(page) {
  await seeHeading(page, "It’s reserved for you");
  return new URL(page.url()).searchParams.get("id");
}

/** RFC 3339, some hours from now. */
export function inHours(hours) {
  return new Date(Date.now() + hours * 3_600_000).toISOString();
}
