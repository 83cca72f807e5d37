-- Where the money and the orders disagree. A payment that is under way shows too, until the feed has its confirm.
WITH kept AS (
    SELECT * FROM shop.payments WHERE NOT EXISTS (SELECT FROM shop.refunds WHERE payment_id = payments.id)
), confirmed AS (
    -- A free order needs no payment.
    SELECT * FROM stockade.orders WHERE status = 'confirmed' AND total > 0
)
SELECT
    CASE
        WHEN confirmed.id IS NULL THEN 'paid but not confirmed'
        WHEN kept.id IS NULL THEN 'confirmed but not paid'
        ELSE 'amounts differ'
    END AS problem,
    coalesce(confirmed.id, kept.order_id) AS order_id,
    confirmed.total || ' ' || confirmed.currency AS due,
    kept.id AS payment_id,
    kept.amount || ' ' || kept.currency AS paid
FROM kept
-- The reference tells an order's own payment from a second one. An erased buyer's order has none.
FULL JOIN confirmed ON confirmed.id = kept.order_id AND coalesce(confirmed.reference, kept.id) = kept.id
WHERE (confirmed.total, confirmed.currency) IS DISTINCT FROM (kept.amount, kept.currency)
ORDER BY problem, order_id;
