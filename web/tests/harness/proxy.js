// A load balancer in front of the routers, which can lose the reply to an order that has been made.

import { once } from "node:events";
import { createServer, request } from "node:http";

export async function startProxy(test, routers) {
  const alive = [...routers];
  let intercept = null;

  const server = createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const badGateway = () => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end("Bad Gateway"));
    const forwarded = request(alive[0].url + url, { method, headers, agent: false }, (reply) => {
      reply.on("error", badGateway);
      if (intercept && url.endsWith("/orders") && reply.statusCode === 201) {
        reply.resume();
        intercept(badGateway);
        intercept = null;
      } else {
        reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
      }
    });
    incoming.pipe(forwarded.on("error", badGateway));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close().closeAllConnections());

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Resolves once a router has made an order, to a function that answers its buyer with a 502 instead. */
    withholdNextOrder: () => new Promise((withheld) => (intercept = withheld)),
    /** Kills the router that has had all the calls so far, and sends them to the next. */
    killRouter: () => alive.shift().kill(),
  };
}
