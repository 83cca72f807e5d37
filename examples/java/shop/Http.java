package shop;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonParseException;
import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.Executors;

/** JSON endpoints on the JDK's own server. Your web framework takes the place of this file. */
final class Http {
    record Request(Headers headers, byte[] body) {
        String text() {
            return new String(body, UTF_8);
        }

        /** Null if the body is not JSON of that shape. */
        <T> T json(Class<T> type) {
            try {
                return GSON.fromJson(text(), type);
            } catch (JsonParseException malformed) {
                return null;
            }
        }
    }

    record Reply(int status, Object body) {
        static final Reply OK = new Reply(200, Map.of());

        static Reply error(int status, String code) {
            return new Reply(status, Map.of("code", code));
        }
    }

    interface Endpoint {
        Reply post(Request request) throws Exception;
    }

    private static final int MAX_BODY_BYTES = 1 << 20;
    private static final int THREADS = 32;
    private static final Gson GSON = new Gson().newBuilder().serializeNulls().create();

    private Http() {}

    static void serve(int port, Map<String, Endpoint> endpoints) throws IOException {
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
        server.setExecutor(Executors.newFixedThreadPool(THREADS));
        server.createContext("/", exchange -> {
            try (exchange) {
                var reply = reply(exchange, endpoints.get(exchange.getRequestURI().getPath()));
                var body = GSON.toJson(reply.body()).getBytes(UTF_8);
                exchange.getResponseHeaders().set("Content-Type", "application/json");
                exchange.sendResponseHeaders(reply.status(), body.length);
                exchange.getResponseBody().write(body);
            }
        });
        server.start();
        System.out.println("The shop is serving http://127.0.0.1:" + server.getAddress().getPort());
    }

    private static Reply reply(HttpExchange exchange, Endpoint endpoint) {
        if (endpoint == null || !exchange.getRequestMethod().equals("POST")) {
            return Reply.error(404, "not_found");
        }
        try {
            var body = exchange.getRequestBody().readNBytes(MAX_BODY_BYTES + 1);
            if (body.length > MAX_BODY_BYTES) {
                return Reply.error(413, "too_large");
            }
            return endpoint.post(new Request(exchange.getRequestHeaders(), body));
        } catch (Exception error) {
            error.printStackTrace();
            return Reply.error(500, "internal");
        }
    }
}
