// Runs the binary in STOCKADE_BIN on free loopback ports, with its data in a temporary folder.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { eventually } from "./wait.js";

const BINARY = resolve(
  process.env.STOCKADE_BIN ?? fileURLToPath(new URL("../../../target/debug/stockade", import.meta.url)),
);

/** The developer's own STOCKADE_ variables could point a test at their cluster or their Postgres. */
const ENVIRONMENT = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("STOCKADE_")));

/** `stockade dev`, with its demo sales. */
export async function startDev(flags = []) {
  const stockade = new Stockade();
  const dev = stockade.spawn(["dev", "--data", "cluster", "--listen", "127.0.0.1:0", ...flags]);
  stockade.url = await dev.until(() => dev.output.match(/is serving (http:\/\/[\d.:]+),/)[1]);
  return stockade;
}

/** One node and some routers, each a process of its own. `routers` has the `url` and `kill()` of each. */
export async function startCluster({ routers = 1, routerFlags = [] } = {}) {
  const stockade = new Stockade();
  stockade.run(["init", "cluster", "--node", `a=${await freeAddress()}`]);
  stockade.spawn(["node", "--cluster", "cluster", "--name", "a", "--data", "data"]);
  while (stockade.routers.length < routers) {
    const address = await freeAddress();
    const url = `http://${address}`;
    const router = stockade.spawn(["router", "--cluster", "cluster", "--listen", address, ...routerFlags]);
    await router.until(async () => assert.ok((await fetch(`${url}/readyz`)).ok));
    stockade.routers.push({ url, kill: () => router.kill() });
  }
  // The last, so that a test can kill the first and still call the API.
  stockade.url = stockade.routers.at(-1).url;
  return stockade;
}

class Stockade {
  url = "";
  routers = [];
  folder = mkdtempSync(join(tmpdir(), "stockade-web-"));
  #processes = [];

  constructor() {
    process.once("exit", () => this.stop());
  }

  /** STOCKADE_ADMIN_KEY, STOCKADE_SERVER_KEY and STOCKADE_BUYER_SECRET, by those names. */
  get keys() {
    const lines = readFileSync(join(this.folder, "cluster/keys.env"), "utf8").matchAll(/^(\w+)=(.*)$/gm);
    return Object.fromEntries([...lines].map(([, name, key]) => [name, key]));
  }

  /** Calls the API with the admin key, and gives the JSON of its answer. Anything but a 2xx fails the test. */
  async admin(method, path, body, headers = {}) {
    const response = await fetch(this.url + path, {
      method,
      headers: { Authorization: `Bearer ${this.keys.STOCKADE_ADMIN_KEY}`, ...headers },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path} answered ${response.status}: ${text}`);
    return text ? JSON.parse(text) : null;
  }

  buyerToken(buyer) {
    return this.run(["buyer", "token", buyer], this.keys).trim();
  }

  /** Runs a command to its end, and gives what it printed. */
  run(args, variables = {}) {
    const env = { ...ENVIRONMENT, ...variables };
    return execFileSync(BINARY, args, { cwd: this.folder, env, encoding: "utf8", stdio: "pipe" });
  }

  spawn(args) {
    const started = new Process(args, this.folder);
    this.#processes.push(started);
    return started;
  }

  async stop() {
    await Promise.all(this.#processes.map((each) => each.kill()));
    rmSync(this.folder, { recursive: true, force: true });
  }
}

class Process {
  output = "";
  #child;
  #ended;

  constructor(args, cwd) {
    this.#child = spawn(BINARY, args, { cwd, env: ENVIRONMENT });
    this.#child.stdout.on("data", (text) => (this.output += text));
    this.#child.stderr.on("data", (text) => (this.output += text));
    this.#child.on("error", (error) => (this.output += error.message));
    this.#ended = new Promise((ended) => this.#child.on("close", ended));
  }

  /** As `eventually`, but gives up when the process ends, and says what it printed. */
  async until(check) {
    try {
      const result = await eventually(() => (this.#child.exitCode === null ? check() : null));
      assert.equal(this.#child.exitCode, null, "it has ended");
      return result;
    } catch (cause) {
      await this.kill();
      throw new Error(`${this.#child.spawnargs.join(" ")} did not start:\n${this.output}`, { cause });
    }
  }

  kill() {
    this.#child.kill("SIGKILL");
    return this.#ended;
  }
}

async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}
