package shop;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.Headers;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.Arrays;
import java.util.Base64;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Checks a request in the Standard Webhooks format. */
final class WebhookVerifier {
    /** Keeps a recorded request from being played again later. */
    private static final long TOLERANCE_SECONDS = 300;

    private final SecretKeySpec key;

    WebhookVerifier(String secret) {
        key = new SecretKeySpec(Base64.getDecoder().decode(secret.replaceFirst("^whsec_", "")), "HmacSHA256");
    }

    boolean accepts(Headers headers, byte[] body) throws GeneralSecurityException {
        var id = headers.getFirst("webhook-id");
        var timestamp = headers.getFirst("webhook-timestamp");
        var signatures = headers.getFirst("webhook-signature");
        if (id == null || timestamp == null || signatures == null || !isRecent(timestamp)) {
            return false;
        }
        var mac = Mac.getInstance(key.getAlgorithm());
        mac.init(key);
        mac.update((id + "." + timestamp + ".").getBytes(UTF_8));
        var expected = ("v1," + Base64.getEncoder().encodeToString(mac.doFinal(body))).getBytes(UTF_8);
        // Unlike equals, isEqual takes the same time however much of a guess is right.
        return Arrays.stream(signatures.split(" ")).anyMatch(s -> MessageDigest.isEqual(expected, s.getBytes(UTF_8)));
    }

    private static boolean isRecent(String timestamp) {
        return timestamp.matches("\\d{1,18}")
            && Math.abs(Instant.now().getEpochSecond() - Long.parseLong(timestamp)) <= TOLERANCE_SECONDS;
    }
}
