// What the browser tests stand on: a real Stockade, and a Chromium whose pages fail a test when they misbehave.

export { assertAccessible, launchBrowser } from "./harness/browser.js";
export { startCluster, startDev } from "./harness/stockade.js";
export { eventually } from "./harness/wait.js";
