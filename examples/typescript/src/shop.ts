// A shop's backend: it orders, confirms what is paid for, and stores Stockade's events.

import type { AddressInfo } from "node:net";
import express, { type RequestHandler } from "express";
import pg from "pg";
import { Webhook } from "standardwebhooks";
import { setting } from "./setting.js";
import * as stockade from "./stockade.js";

type Payment = { id: string; orderId: string; amount: string; currency: string };

const database = new pg.Pool({ connectionString: setting("DATABASE_URL") });
// Without a listener, an idle connection that breaks would end the process.
database.on("error", console.error);

/** Gives the order. While that is `held`, the page sends the buyer on to pay for it. */
const buy: RequestHandler = async (request, reply) => {
  // Set by the sign-in in front of this server. Never take a browser's word for it.
  const buyer = request.get("Signed-In-Buyer");
  if (!buyer) return reply.status(401).json({ code: "unauthenticated" });
  const { id, sale, items } = request.body ?? {};
  if (typeof id !== "string" || !/^[\w-]{1,64}$/.test(id) || typeof sale !== "string") {
    return reply.status(400).json({ code: "invalid_request" });
  }

  // With the cart's id as the key, a second click is a retry too.
  const answer = await stockade.order(sale, { buyer, items }, id);
  if (!answer) return reply.status(503).json({ code: "try_again" });
  if (answer.data) return reply.json(answer.data);
  const { status } = answer.response;
  // Refusals go to the page, which can offer what is `available` or the buyer's unpaid `orders`.
  if ([400, 403, 404, 409, 422].includes(status)) return reply.status(status).json(answer.error);
  throw new Error(`Stockade answered ${status}: ${answer.error.detail}`);
};

/** The provider repeats this until it gets a 2xx, so each step is safe to repeat. */
const onPayment: RequestHandler = async (request, reply) => {
  const payment: Payment = request.body;
  // Stored first, so that reconciliation finds the money if the rest never happens.
  const row = [payment.id, payment.orderId, payment.amount, payment.currency];
  await database.query("INSERT INTO shop.payments VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", row);

  const answer = await stockade.confirm(payment.orderId, payment.id);
  if (answer?.response.status !== 200 && answer?.response.status !== 409) {
    // The order may be confirmed, so a refund could give its units away.
    return reply.status(503).json({ code: "try_again" });
  }
  // A 409 is final: the payment was late or a second one, or the order was cancelled or refunded.
  if (answer.error && !isRefunded(payment, answer.error.order)) {
    const refund = [payment.id, answer.error.code];
    await database.query("INSERT INTO shop.refunds VALUES ($1, $2) ON CONFLICT DO NOTHING", refund);
  }
  return reply.json({});
};

function isRefunded(payment: Payment, order?: stockade.Order | null) {
  return order?.status === "refunded" && order.reference === payment.id;
}

/** An event may come more than once, and the primary key skips the repeats. */
const onEvent: RequestHandler = async (request, reply) => {
  const row = [request.get("webhook-id"), request.body];
  await database.query("INSERT INTO shop.inbox VALUES ($1, $2) ON CONFLICT DO NOTHING", row);
  return reply.json({});
};

/** Checks a request's Standard Webhooks signature and timestamp, and parses its body. */
function signedWith(secret: string): RequestHandler[] {
  const webhook = new Webhook(secret);
  const verify: RequestHandler = (request, reply, next) => {
    try {
      request.body = webhook.verify(request.body, request.headers as Record<string, string>);
    } catch {
      return reply.status(401).json({ code: "unauthenticated" });
    }
    return next();
  };
  // The signature is of the very bytes, so no JSON parser may come first.
  return [express.raw({ type: "application/json", limit: "1mb" }), verify];
}

const server = express()
  // Keeps stack traces out of replies.
  .set("env", "production")
  .post("/buy", express.json(), buy)
  .post("/webhooks/payment", signedWith(setting("PAYMENT_SECRET")), onPayment)
  .post("/webhooks/stockade", signedWith(setting("WEBHOOK_SECRET")), onEvent)
  .listen(Number(setting("PORT")), "127.0.0.1", (error) => {
    if (error) throw error;
    console.log(`The shop is serving http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  });
