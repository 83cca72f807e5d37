// The servers that the tests start, on loopback and in scratch folders.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chown, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseEnv, promisify } from "node:util";
import pg from "pg";

export const run = promisify(execFile);
export const examples = resolve(import.meta.dirname, "../..");

const binary = resolve(examples, "..", process.env.STOCKADE_BIN ?? "target/debug/stockade");
const PATIENCE_MS = 60_000;
const cleanups = [];

export async function stopAll() {
  while (cleanups.length > 0) await cleanups.pop()();
}

/** Repeats `attempt` until it doesn't throw. */
export async function eventually(attempt) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(25);
    }
  }
}

export async function scratchFolder() {
  const folder = await mkdtemp(join(tmpdir(), "stockade-examples-"));
  cleanups.push(() => rm(folder, { recursive: true }));
  return folder;
}

/** Starts a process, and gives the match once it prints `ready`. */
function start([command, ...args], ready, { stopSignal = "SIGKILL", ...options }) {
  const child = spawn(command, args, options);
  const closed = new Promise((done) => child.on("close", done));
  cleanups.push(() => child.kill(stopSignal) && closed);
  return new Promise((started, failed) => {
    let output = "";
    const fail = (why) => failed(new Error(`${command} ${why}\n${output}`));
    const read = (chunk) => {
      output += chunk;
      if (ready.test(output)) started(output.match(ready));
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    child.on("error", fail).on("close", () => fail("ended"));
    setTimeout(fail, PATIENCE_MS, "did not start").unref();
  });
}

/** Gives a function that makes a database with the shop's schema. */
export async function startPostgres() {
  const folder = await scratchFolder();
  // Postgres refuses to run as root.
  const uid = process.getuid() === 0 ? Number((await run("id", ["-u", "postgres"])).stdout) : undefined;
  if (uid) await chown(folder, uid, -1);
  // Debian keeps the server's programs off the PATH.
  const programs = `/usr/lib/postgresql/${Math.max(...(await readdir("/usr/lib/postgresql")))}/bin`;
  const options = { cwd: folder, uid, stopSignal: "SIGQUIT" };
  await run(`${programs}/initdb`, "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync".split(" "), options);

  // It can't pick a free port, so it gets a loopback address that no other run has.
  const host = `127.${1 + (process.pid % 250)}.${Math.floor(process.pid / 250) % 250}.1`;
  const flags = ["-D", "data", "-h", host, "-p", "17433", "-k", folder, "-c", "fsync=off"];
  await start([`${programs}/postgres`, ...flags], /ready to accept connections/, options);

  const connect = async (name) => {
    const client = new pg.Client({ host, port: 17433, user: "postgres", database: name, ssl: false });
    await client.connect();
    cleanups.push(() => client.end());
    return client;
  };
  return async (name) => {
    await (await connect("postgres")).query(`CREATE DATABASE ${name}`);
    const client = await connect(name);
    await client.query(await sqlFile("schema"));
    return {
      url: `postgres://postgres@${host}:17433/${name}`,
      jdbcUrl: `jdbc:postgresql://${host}:17433/${name}?user=postgres`,
      connect: () => connect(name),
      rows: async (text, ...values) => (await client.query({ text, values, rowMode: "array" })).rows,
    };
  };
}

export function sqlFile(name) {
  return readFile(join(examples, "sql", `${name}.sql`), "utf8");
}

export async function startStockade(database) {
  const folder = await scratchFolder();
  const command = [binary, "dev", "--listen", "127.0.0.1:0", "--data", folder, "--postgres", database.url];
  const [, url] = await start(command, /Stockade is serving (\S+),/, { env: {} });
  const keys = parseEnv(await readFile(join(folder, "keys.env"), "utf8"));
  const call = async (method, path, body) => {
    const headers = { Authorization: `Bearer ${keys.STOCKADE_ADMIN_KEY}`, "Idempotency-Key": crypto.randomUUID() };
    // On a busy machine a call can come back undecided, and all of these are safe to repeat.
    const [status, text] = await eventually(async () => {
      const response = await fetch(`${url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
      if (response.status >= 500) throw new Error(await response.text());
      return [response.status, await response.text()];
    });
    if (status >= 400) throw new Error(`${method} ${path}: ${text}`);
    return JSON.parse(text);
  };
  return { url, serverKey: keys.STOCKADE_SERVER_KEY, call };
}

export async function startShop(command, env) {
  const [, url] = await start(command, /The shop is serving (\S+)\n/, { env: { PATH: process.env.PATH, ...env } });
  return url;
}

/**
 * Passes requests on, and notes their idempotency keys. Each first takes the next of `faults`: "lose the reply", or a
 * `{status, headers}` to answer in the target's place.
 */
export async function startProxy(target) {
  const proxy = { faults: [], keys: [] };
  const server = createServer(async (request, reply) => {
    proxy.keys.push(request.headers["idempotency-key"]);
    const [fault, body] = [proxy.faults.shift(), await buffer(request)];
    if (fault?.status) return reply.writeHead(fault.status, fault.headers).end();
    const forward = async () => {
      const response = await fetch(target + request.url, { method: request.method, headers: request.headers, body });
      // The only faults are those that a test asks for.
      if (response.status >= 500) throw new Error(await response.text());
      return [response.status, await response.text()];
    };
    const [status, text] = await eventually(forward);
    if (fault === "lose the reply") return reply.destroy();
    return reply.writeHead(status, { "Content-Type": "application/json", Connection: "close" }).end(text);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanups.push(() => server.close().closeAllConnections());
  return Object.assign(proxy, { url: `http://127.0.0.1:${server.address().port}` });
}
