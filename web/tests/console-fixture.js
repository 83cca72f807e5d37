// What the console's tests share: a cluster, a browser, and the operator's usual moves.

import { after, before } from "node:test";
import { launchBrowser, startCluster } from "./harness.js";

/** Runs a cluster for the tests of one file. The console is served by its first router, and the API by its last. */
export function useConsole(clusterOptions) {
  let browser;
  const fixture = {
    stockade: null,

    /** The console's sign-in page. */
    async openSignedOut(test, address, options) {
      const page = await browser.openPage(test, fixture.stockade.routers[0].url, options);
      await page.goto(`/console#${address}`);
      return page;
    },

    async open(test, address, options) {
      const page = await fixture.openSignedOut(test, address, options);
      await signIn(page, fixture.stockade.keys.STOCKADE_ADMIN_KEY);
      await page.getByRole("button", { name: "Sign out" }).waitFor();
      return page;
    },

    putSale: (id, terms) => fixture.stockade.admin("PUT", `/v1/sales/${id}`, terms),

    /** Only those that are set. */
    async termsOf(id) {
      const terms = await fixture.stockade.admin("GET", `/v1/sales/${id}/terms`);
      return JSON.parse(JSON.stringify(terms, (_, value) => value ?? undefined));
    },

    order: (id, buyer, sku) => fixture.stockade.admin("POST", `/v1/sales/${id}/orders`, { buyer, items: [{ sku }] }),
  };
  before(async () => {
    browser = await launchBrowser();
    fixture.stockade = await startCluster(clusterOptions);
  });
  after(() => Promise.all([browser?.close(), fixture.stockade?.stop()]));
  return fixture;
}

export async function signIn(page, key) {
  await page.getByLabel("Admin key").fill(key);
  await page.keyboard.press("Enter");
}

export const field = (within, label) => within.getByLabel(label, { exact: true });
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
export const follow = (within, name) => within.getByRole("link", { name, exact: true }).click();
export const see = (within, text) => within.getByText(text).first().waitFor();
export const panel = (page, name) => page.getByRole("region", { name, exact: true });

export async function fillIn(within, valuesByLabel) {
  for (const [label, value] of Object.entries(valuesByLabel)) await field(within, label).fill(value);
}

/** Takes the step that the open dialog asks about, and waits for the console to report its `outcome`. */
export async function agree(page, step, outcome) {
  await press(page.getByRole("dialog"), step);
  await see(page.getByRole("status"), outcome);
}

/** The error that a screen reader would give for a control, once it has one. */
export async function errorOf(control) {
  await control.and(control.page().locator("[aria-invalid=true]")).waitFor();
  return control.evaluate((element) => {
    const [errorId] = element.getAttribute("aria-describedby").split(" ");
    return document.getElementById(errorId).textContent;
  });
}

/** The text of each cell of each row in the tables `within`. */
export async function rowsOf(within) {
  const rows = await within.locator("tbody tr").allInnerTexts();
  return rows.map((row) => row.split("\t").map((cell) => cell.replace(/\s+/g, " ").trim()));
}

/** One of the large figures at the top of a page. */
export function figure(page, label) {
  return page
    .locator(".stat", { has: page.getByText(label, { exact: true }) })
    .locator(".figure")
    .textContent();
}
