// Drives the `chromium` on PATH, or the program in CHROMIUM_BIN.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { PATIENCE_MS } from "./wait.js";

/** Chromium logs this by itself for every refusal and outage, with the status or the network's error. */
const FAILED_LOAD = /^Failed to load resource: (?:the server responded with a status of (\d+)|net::)/;

export async function launchBrowser() {
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });
  return {
    /**
     * Opens a page with cookies and storage of its own, and closes it after the test. The test fails if the page
     * logs an error, throws, breaks the Content-Security-Policy or calls another origin.
     *
     * @param test The context that `node:test` passes to a test.
     * @param origin What `page.goto("/path")` is relative to.
     * @param options Playwright's, such as `locale` and `viewport`, and `expectedFailures`: the HTTP statuses that
     *   the test provokes, with "network" for a call that gets no answer.
     */
    async openPage(test, origin, { expectedFailures = [], ...options } = {}) {
      const context = await browser.newContext({ baseURL: origin, locale: "en-US", timezoneId: "UTC", ...options });
      context.setDefaultTimeout(PATIENCE_MS);
      const faults = await watchForFaults(context, origin, expectedFailures);
      test.after(async () => {
        await context.close();
        assert.deepEqual(faults, [], "the page misbehaved");
      });
      return context.newPage();
    },
    close: () => browser.close(),
  };
}

/** Fails on axe's serious and critical findings in the page as it is now. */
export async function assertAccessible(page) {
  // A script element would break the policy, which does not bind the debugger.
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
  const findings = violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}\n${node.failureSummary}`));
  assert.deepEqual(findings, [], `axe has findings on ${page.url()}`);
}

async function watchForFaults(context, origin, expectedFailures) {
  const faults = [];
  context.on("console", (message) => {
    if (message.type() !== "error") return;
    const failure = message.text().match(FAILED_LOAD);
    if (failure && expectedFailures.includes(Number(failure[1]) || "network")) return;
    faults.push(`console error at ${message.location().url}: ${message.text()}`);
  });
  context.on("weberror", (error) => faults.push(`uncaught: ${error.error().stack}`));
  context.on("request", (request) => {
    const url = new URL(request.url());
    if (url.protocol !== "data:" && url.origin !== origin) faults.push(`request to another origin: ${url}`);
  });
  await context.addInitScript(() => {
    addEventListener("securitypolicyviolation", (event) => {
      console.error(`${event.violatedDirective} forbids ${event.blockedURI}`);
    });
  });
  return faults;
}

function findChromium() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const found = process.env.CHROMIUM_BIN ?? onPath.find(existsSync);
  assert.ok(found, "install Chromium, or name it in CHROMIUM_BIN");
  return found;
}
