import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { readdir } from "node:fs/promises";
import { after, before, beforeEach, describe, test } from "node:test";
import { Webhook } from "standardwebhooks";
import * as servers from "./servers.js";

const { eventually, examples, run, sqlFile } = servers;
const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;
const [WEBHOOK_SECRET, PAYMENT_SECRET] = [newSecret(), newSecret()];

/** Each builds its backend, and gives the command that runs it. */
const builders = {
  async java() {
    const [build, cwd] = [await servers.scratchFolder(), `${examples}/java/shop`];
    const classPath = `${build}:/usr/share/java/gson.jar:/usr/share/java/postgresql.jar`;
    await run("javac", ["-cp", classPath, "-d", build, ...(await readdir(cwd))], { cwd });
    return ["java", "-cp", classPath, "shop.Shop"];
  },
  async typescript(stockade) {
    const options = { cwd: `${examples}/typescript`, env: { ...process.env, STOCKADE_URL: stockade.url } };
    await run("npm", ["run", "generate"], options);
    await run("npm", ["run", "build"], options);
    return [process.execPath, `${examples}/typescript/build/shop.js`];
  },
};

function signature(secret, body, { id = randomUUID(), at = new Date() } = {}) {
  return {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(at / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, at, JSON.stringify(body)),
  };
}

/** Headers that must not get `body` accepted. */
function forgeries(secret, body) {
  const minutesFromNow = (minutes) => new Date(Date.now() + minutes * 60_000);
  return {
    unsigned: {},
    "another secret": signature(newSecret(), body),
    "another body": signature(secret, { ...body, more: 1 }),
    "another id": { ...signature(secret, body), "webhook-id": "another" },
    "no timestamp": { ...signature(secret, body), "webhook-timestamp": "now" },
    "too old": signature(secret, body, { at: minutesFromNow(-10) }),
    "too new": signature(secret, body, { at: minutesFromNow(10) }),
  };
}

async function openSale(stockade, { stock = 10, ...terms } = {}) {
  const sale = randomUUID();
  const items = [
    { sku: "phone", price: "199.00", stock },
    { sku: "case", price: "9.50", stock, per_buyer: "unlimited" },
  ];
  await stockade.call("PUT", `sales/${sale}`, { currency: "USD", items, ...terms });
  return sale;
}

let createDatabase;
before(async () => {
  createDatabase = await servers.startPostgres();
});
after(servers.stopAll);

for (const [language, build] of Object.entries(builders)) {
  describe(`the ${language} shop`, () => {
    let database, stockade, proxy, shop, sale;

    before(async () => {
      database = await createDatabase(language);
      stockade = await servers.startStockade(database);
      proxy = await servers.startProxy(stockade.url);
      shop = await servers.startShop(await build(stockade), {
        PORT: "0",
        STOCKADE_URL: proxy.url,
        STOCKADE_SERVER_KEY: stockade.serverKey,
        DATABASE_URL: database.url,
        JDBC_URL: database.jdbcUrl,
        WEBHOOK_SECRET,
        PAYMENT_SECRET,
      });
    });

    beforeEach(async () => {
      sale = await openSale(stockade);
      Object.assign(proxy, { faults: [], keys: [] });
    });

    async function post(path, body, headers) {
      const request = { method: "POST", headers: { "Content-Type": "application/json", ...headers } };
      const response = await fetch(shop + path, { ...request, body: JSON.stringify(body) });
      return { status: response.status, body: await response.json() };
    }

    const cart = (id = "cart-1") => ({ id, sale, items: [{ sku: "phone", quantity: 1 }] });
    const buy = (buyer, id) => post("/buy", cart(id), { "Signed-In-Buyer": buyer });
    const orders = async () => (await stockade.call("GET", `sales/${sale}/orders`)).orders;
    const stateOf = (order) => stockade.call("GET", `orders/${order.id}`).then((now) => [now.status, now.reference]);
    const paymentFor = (order) => ({ id: randomUUID(), orderId: order.id, amount: order.total, currency: "USD" });
    const pay = async (payment) =>
      (await post("/webhooks/payment", payment, signature(PAYMENT_SECRET, payment))).status;
    const paymentsFor = (order) => database.rows("SELECT id, amount FROM shop.payments WHERE order_id = $1", order.id);
    const refundsFor = (order) =>
      database.rows(
        "SELECT id, reason FROM shop.refunds JOIN shop.payments ON id = payment_id WHERE order_id = $1",
        order.id,
      );

    async function hold(buyer) {
      const { status, body } = await buy(buyer);
      assert.equal(status, 200, body.code);
      return body;
    }

    test("makes one order when the first reply is lost", async () => {
      proxy.faults = ["lose the reply"];
      const order = await hold("u-1");
      assert.deepEqual(proxy.keys, ["cart-1", "cart-1"]);
      assert.deepEqual([order.buyer, order.status, order.total], ["u-1", "held", "199.00"]);
      assert.deepEqual(await orders(), [order]);
    });

    for (const status of [429, 502, 503, 504]) {
      test(`repeats an order after a ${status}`, async () => {
        proxy.faults = [{ status }];
        assert.deepEqual([await hold("u-1")], await orders());
        assert.deepEqual(proxy.keys, ["cart-1", "cart-1"]);
      });
    }

    test("gives up after four attempts, and the next click finds the order", async () => {
      proxy.faults = ["lose the reply", ...Array(3).fill({ status: 503, headers: { "Retry-After": "0" } })];
      assert.deepEqual(await buy("u-1"), { status: 503, body: { code: "try_again" } });
      assert.equal(proxy.keys.length, 4);
      assert.deepEqual(await orders(), [await hold("u-1")]);
    });

    test("gives up rather than come back before a long Retry-After", async () => {
      proxy.faults = [{ status: 429, headers: { "Retry-After": "3600" } }];
      assert.equal((await buy("u-1")).status, 503);
      assert.equal(proxy.keys.length, 1);
    });

    test("passes a refusal on, and does not repeat it", async () => {
      const order = await hold("u-1");
      const { status, body } = await buy("u-1", "cart-2");
      assert.deepEqual([status, body.code, body.orders], [409, "limit_reached", [order]]);
      assert.deepEqual(proxy.keys, ["cart-1", "cart-2"]);
    });

    test("orders nothing without a buyer or a cart's id", async () => {
      assert.equal((await post("/buy", cart())).status, 401);
      for (const id of [null, "", "two\nlines"]) assert.equal((await buy("u-1", id)).status, 400);
      assert.deepEqual(proxy.keys, []);
    });

    test("takes a doubled callback as one payment", async () => {
      const order = await hold("u-1");
      const payment = paymentFor(order);
      assert.deepEqual(await Promise.all([pay(payment), pay(payment)]), [200, 200]);
      assert.deepEqual(await stateOf(order), ["confirmed", payment.id]);
      assert.deepEqual(await paymentsFor(order), [[payment.id, "199.00"]]);
      assert.deepEqual(await refundsFor(order), []);
    });

    test("fails a callback whose outcome is unknown, and refunds nothing", async () => {
      const order = await hold("u-1");
      const payment = paymentFor(order);
      proxy.faults = [{ status: 503 }, { status: 504 }, "lose the reply"];
      assert.deepEqual([await pay(payment), await pay(payment), await pay(payment)], [503, 503, 503]);
      assert.deepEqual(await paymentsFor(order), [[payment.id, "199.00"]]);
      assert.equal(await pay(payment), 200);
      assert.deepEqual(await stateOf(order), ["confirmed", payment.id]);
      assert.deepEqual(await refundsFor(order), []);
    });

    test("refunds a late payment once its unit has gone to another buyer", async () => {
      sale = await openSale(stockade, { stock: 1, hold_seconds: 1 });
      const order = await hold("u-1");
      const rival = await eventually(() => hold("u-2"));
      const [inTime, late] = [paymentFor(rival), paymentFor(order)];
      assert.deepEqual([await pay(inTime), await pay(late), await pay(late)], [200, 200, 200]);
      assert.deepEqual(await stateOf(rival), ["confirmed", inTime.id]);
      assert.deepEqual(await refundsFor(order), [[late.id, "hold_expired"]]);
    });

    test("refunds a second payment", async () => {
      const order = await hold("u-1");
      const [first, second] = [paymentFor(order), paymentFor(order)];
      assert.deepEqual([await pay(first), await pay(second)], [200, 200]);
      assert.deepEqual(await stateOf(order), ["confirmed", first.id]);
      assert.deepEqual(await refundsFor(order), [[second.id, "already_confirmed"]]);
    });

    test("refunds a payment for a cancelled order", async () => {
      const order = await hold("u-1");
      const payment = paymentFor(order);
      await stockade.call("POST", `orders/${order.id}/cancel`);
      assert.equal(await pay(payment), 200);
      assert.deepEqual(await refundsFor(order), [[payment.id, "invalid_state"]]);
    });

    test("refunds a new payment for a refunded order, but not the old one again", async () => {
      const order = await hold("u-1");
      const [first, second] = [paymentFor(order), paymentFor(order)];
      await pay(first);
      await stockade.call("POST", `orders/${order.id}/refund`);
      assert.deepEqual([await pay(first), await pay(second)], [200, 200]);
      assert.deepEqual(await refundsFor(order), [[second.id, "invalid_state"]]);
    });

    test("refuses a forged callback", async () => {
      const order = await hold("u-1");
      const payment = paymentFor(order);
      for (const [name, headers] of Object.entries(forgeries(PAYMENT_SECRET, payment))) {
        assert.equal((await post("/webhooks/payment", payment, headers)).status, 401, name);
      }
      assert.deepEqual(await stateOf(order), ["held", null]);
      assert.deepEqual(await paymentsFor(order), []);
    });

    test("stores Stockade's webhooks, and skips a repeat", async () => {
      await stockade.call("PUT", "webhooks/shop", { url: `${shop}/webhooks/stockade`, secret: WEBHOOK_SECRET });
      // The signature is of bytes, which only a name outside ASCII tells from characters.
      await stockade.call("PATCH", `sales/${sale}`, { items: [{ sku: "phone", name: "手机" }] });
      const order = await hold("u-1");
      await pay(paymentFor(order));
      const query = "SELECT event FROM shop.inbox WHERE event #>> '{order,id}' = $1 ORDER BY event_id";
      const inbox = async () => (await database.rows(query, order.id)).flat();
      await eventually(async () => assert.equal((await inbox()).length, 2));
      const [held, confirmed] = await inbox();
      assert.deepEqual([held.type, held.order, confirmed.type], ["order.held", order, "order.confirmed"]);

      assert.equal(
        (await post("/webhooks/stockade", held, signature(WEBHOOK_SECRET, held, { id: held.id }))).status,
        200,
      );
      assert.deepEqual(await inbox(), [held, confirmed]);
    });

    test("refuses a forged webhook", async () => {
      const event = { type: "forged" };
      for (const [name, headers] of Object.entries(forgeries(WEBHOOK_SECRET, event))) {
        assert.equal((await post("/webhooks/stockade", event, headers)).status, 401, name);
      }
      assert.deepEqual(await database.rows("SELECT event_id FROM shop.inbox WHERE event = $1", event), []);
    });
  });
}

describe("the SQL", () => {
  let database, stockade, sale;
  const ids = {};
  const fed = () =>
    eventually(async () => assert.equal((await stockade.call("GET", `sales/${sale}/audit`)).feed_pending, 0));

  before(async () => {
    database = await createDatabase("reports");
    stockade = await servers.startStockade(database);
    sale = await openSale(stockade);
    const phone = { sku: "phone" };
    // Each buyer is named for what happens. An order is confirmed with the payment `BUYER-1`.
    const stories = {
      paid: { items: [phone, { sku: "case", quantity: 2 }], steps: ["confirm"], payments: ["218.00 USD"] },
      twice: { steps: ["confirm"], payments: ["199.00 USD", "199.00 USD"] },
      short: { steps: ["confirm"], payments: ["19.90 USD"] },
      euros: { steps: ["confirm"], payments: ["199.00 EUR"] },
      unpaid: { steps: ["confirm"] },
      unconfirmed: { payments: ["199.00 USD"] },
      refunded: { steps: ["confirm", "refund"], payments: ["199.00 USD"] },
      cancelled: { steps: ["cancel"] },
    };
    for (const [buyer, { items = [phone], steps = [], payments = [] }] of Object.entries(stories)) {
      const { id } = await stockade.call("POST", `sales/${sale}/orders`, { buyer, items });
      ids[buyer] = id;
      for (const step of steps) {
        await stockade.call("POST", `orders/${id}/${step}`, step === "confirm" ? { reference: `${buyer}-1` } : {});
      }
      for (const [index, money] of payments.entries()) {
        const row = [`${buyer}-${index + 1}`, id, ...money.split(" ")];
        await database.rows("INSERT INTO shop.payments VALUES ($1, $2, $3, $4)", ...row);
      }
    }
    await database.rows("INSERT INTO shop.refunds VALUES ('refunded-1', 'returned')");
    await fed();
  });

  test("finds where the money and the orders disagree", async () => {
    const expected = [
      ["amounts differ", ids.short, "199.00 USD", "short-1", "19.90 USD"],
      ["amounts differ", ids.euros, "199.00 USD", "euros-1", "199.00 EUR"],
      ["confirmed but not paid", ids.unpaid, "199.00 USD", null, null],
      ["paid but not confirmed", ids.twice, null, "twice-2", "199.00 USD"],
      ["paid but not confirmed", ids.unconfirmed, null, "unconfirmed-1", "199.00 USD"],
    ];
    assert.deepEqual(await database.rows(await sqlFile("reconciliation")), expected.sort());
  });

  test("counts the units sold", async () => {
    assert.deepEqual(await database.rows(await sqlFile("units-sold")), [
      [sale, "case", "2", "19.00", "USD"],
      [sale, "phone", "5", "995.00", "USD"],
    ]);
  });

  test("claims each confirmed order once", async (t) => {
    const fulfilment = await sqlFile("fulfilment");
    const claim = async (worker) =>
      (await worker.query(fulfilment)).rows.map((row) => `${row.buyer} ${row.sku}`).sort();
    const lines = ["euros phone", "paid case", "paid phone", "short phone", "twice phone", "unpaid phone"];
    const [first, second] = [await database.connect(), await database.connect()];

    await t.test("after a worker fails", async () => {
      await first.query("BEGIN");
      assert.deepEqual(await claim(first), lines);
      await first.query("ROLLBACK; BEGIN");
      assert.deepEqual(await claim(first), lines);
    });

    await t.test("when two workers race", async () => {
      const racing = claim(second);
      await eventually(async () =>
        assert.deepEqual(await database.rows("SELECT 1 FROM pg_locks WHERE NOT granted"), [[1]]),
      );
      await first.query("COMMIT");
      assert.deepEqual(await racing, []);
    });

    await t.test("when it arrives after later ones", async () => {
      await stockade.call("POST", `orders/${ids.unconfirmed}/confirm`);
      await fed();
      // As if its shard's feed had been an hour behind.
      const backdate = "confirmed_at = confirmed_at - interval '1h', updated_at = updated_at - interval '1h'";
      await database.rows(`UPDATE stockade.orders SET ${backdate} WHERE id = $1`, ids.unconfirmed);
      assert.deepEqual([await claim(first), await claim(second)], [["unconfirmed phone"], []]);
    });
  });
});
