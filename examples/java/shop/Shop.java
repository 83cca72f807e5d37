package shop;

import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.io.IOException;
import java.math.BigDecimal;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import shop.Http.Reply;
import shop.Http.Request;

/** A shop's backend: it orders, confirms what is paid for, and stores Stockade's events. */
public final class Shop {
    record Cart(String id, String sale, List<Stockade.Item> items) {
        boolean isValid() {
            return id != null && id.matches("[\\w-]{1,64}") && sale != null && items != null;
        }
    }

    record Payment(String id, String orderId, BigDecimal amount, String currency) {}

    private final Stockade stockade = new Stockade(setting("STOCKADE_URL"), setting("STOCKADE_SERVER_KEY"));
    private final WebhookVerifier fromStockade = new WebhookVerifier(setting("WEBHOOK_SECRET"));
    private final WebhookVerifier fromPaymentProvider = new WebhookVerifier(setting("PAYMENT_SECRET"));
    private final String jdbcUrl = setting("JDBC_URL");

    private Shop() {}

    public static void main(String[] arguments) throws IOException {
        var shop = new Shop();
        Http.serve(Integer.parseInt(setting("PORT")), Map.of(
            "/buy", shop::buy,
            "/webhooks/payment", shop::onPayment,
            "/webhooks/stockade", shop::onEvent));
    }

    /** Gives the order. While that is `held`, the page sends the buyer on to pay for it. */
    private Reply buy(Request request) throws InterruptedException {
        // Set by the sign-in in front of this server. Never take a browser's word for it.
        var buyer = request.headers().getFirst("Signed-In-Buyer");
        if (buyer == null) {
            return Reply.error(401, "unauthenticated");
        }
        var cart = request.json(Cart.class);
        if (cart == null || !cart.isValid()) {
            return Reply.error(400, "invalid_request");
        }

        // With the cart's id as the key, a second click is a retry too.
        var answer = stockade.order(cart.sale(), buyer, cart.items(), cart.id()).orElse(null);
        if (answer == null) {
            return Reply.error(503, "try_again");
        }
        return switch (answer.status()) {
            case 200, 201 -> new Reply(200, answer.body());
            // Refusals go to the page, which can offer what is `available` or the buyer's unpaid `orders`.
            case 400, 403, 404, 409, 422 -> new Reply(answer.status(), answer.body());
            default -> throw new IllegalStateException("Stockade answered " + answer);
        };
    }

    /** The provider repeats this until it gets a 2xx, so each step is safe to repeat. */
    private Reply onPayment(Request request) throws Exception {
        if (!fromPaymentProvider.accepts(request.headers(), request.body())) {
            return Reply.error(401, "unauthenticated");
        }
        var payment = request.json(Payment.class);
        // Stored first, so that reconciliation finds the money if the rest never happens.
        execute("INSERT INTO shop.payments VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            payment.id(), payment.orderId(), payment.amount(), payment.currency());

        var answer = stockade.confirm(payment.orderId(), payment.id()).orElse(null);
        if (answer == null || answer.status() != 200 && answer.status() != 409) {
            // The order may be confirmed, so a refund could give its units away.
            return Reply.error(503, "try_again");
        }
        // A 409 is final: the payment was late or a second one, or the order was cancelled or refunded.
        if (answer.status() == 409 && !isRefunded(payment, answer.body().getAsJsonObject("order"))) {
            execute("INSERT INTO shop.refunds VALUES (?, ?) ON CONFLICT DO NOTHING",
                payment.id(), answer.body().get("code").getAsString());
        }
        return Reply.OK;
    }

    private static boolean isRefunded(Payment payment, JsonObject order) {
        return order.get("status").getAsString().equals("refunded")
            && order.get("reference").equals(new JsonPrimitive(payment.id()));
    }

    /** An event may come more than once, and the primary key skips the repeats. */
    private Reply onEvent(Request request) throws Exception {
        if (!fromStockade.accepts(request.headers(), request.body())) {
            return Reply.error(401, "unauthenticated");
        }
        execute("INSERT INTO shop.inbox VALUES (?, ?::jsonb) ON CONFLICT DO NOTHING",
            request.headers().getFirst("webhook-id"), request.text());
        return Reply.OK;
    }

    /** Under load, take the connection from a pool. */
    private void execute(String sql, Object... values) throws SQLException {
        try (var connection = DriverManager.getConnection(jdbcUrl); var statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++) {
                statement.setObject(i + 1, values[i]);
            }
            statement.execute();
        }
    }

    private static String setting(String name) {
        return Objects.requireNonNull(System.getenv(name), name + " is not set");
    }
}
