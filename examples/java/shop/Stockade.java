package shop;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** The two calls that a purchase takes. An empty result means that the call may or may not have taken effect. */
final class Stockade {
    record Item(String sku, Integer quantity) {}

    record Answer(int status, JsonObject body) {}

    private static final Set<Integer> TRY_AGAIN = Set.of(429, 502, 503, 504);
    private static final int MAX_ATTEMPTS = 4;
    private static final long MAX_PAUSE_MILLIS = 5000;
    /** Stockade answers within 5 s. */
    private static final Duration TIMEOUT = Duration.ofSeconds(6);
    private static final Gson GSON = new Gson();

    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final String url;
    private final String serverKey;

    Stockade(String url, String serverKey) {
        this.url = url;
        this.serverKey = serverKey;
    }

    /** Every attempt has the same key, so together they make at most one order. */
    Optional<Answer> order(String sale, String buyer, List<Item> items, String key) throws InterruptedException {
        var body = Map.of("buyer", buyer, "items", items);
        var request = post("/v1/sales/" + encode(sale) + "/orders", body).header("Idempotency-Key", key).build();
        for (int attempt = 1; ; attempt++) {
            var response = send(request);
            var answer = response.flatMap(Stockade::finalAnswer);
            long pause = response.flatMap(Stockade::retryAfterMillis).orElse(backoffMillis(attempt));
            if (answer.isPresent() || attempt == MAX_ATTEMPTS || pause > MAX_PAUSE_MILLIS) {
                return answer;
            }
            Thread.sleep(pause);
        }
    }

    /** One attempt, since the payment provider repeats a callback that fails. */
    Optional<Answer> confirm(String orderId, String reference) throws InterruptedException {
        var request = post("/v1/orders/" + encode(orderId) + "/confirm", Map.of("reference", reference)).build();
        return send(request).flatMap(Stockade::finalAnswer);
    }

    private HttpRequest.Builder post(String path, Object body) {
        return HttpRequest.newBuilder(URI.create(url + path))
            .timeout(TIMEOUT)
            .header("Authorization", "Bearer " + serverKey)
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(GSON.toJson(body)));
    }

    private Optional<HttpResponse<String>> send(HttpRequest request) throws InterruptedException {
        try {
            return Optional.of(http.send(request, HttpResponse.BodyHandlers.ofString()));
        } catch (IOException error) {
            System.err.println("No answer from Stockade: " + error);
            return Optional.empty();
        }
    }

    private static Optional<Answer> finalAnswer(HttpResponse<String> response) {
        if (TRY_AGAIN.contains(response.statusCode())) {
            return Optional.empty();
        }
        var body = JsonParser.parseString(response.body()).getAsJsonObject();
        return Optional.of(new Answer(response.statusCode(), body));
    }

    private static Optional<Long> retryAfterMillis(HttpResponse<String> response) {
        var seconds = response.headers().firstValue("Retry-After").filter(value -> value.matches("\\d{1,9}"));
        return seconds.map(value -> Long.parseLong(value) * 1000);
    }

    /** Random, so that a crowd does not come back all at once. */
    private static long backoffMillis(int attempt) {
        return (long) (Math.random() * 100 * Math.pow(2, attempt));
    }

    private static String encode(String id) {
        return URLEncoder.encode(id, StandardCharsets.UTF_8);
    }
}
