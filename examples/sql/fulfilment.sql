-- Claims up to 100 confirmed orders, and gives their lines. Run it in the transaction that queues your warehouse's
-- work: each order is then claimed exactly once, however many workers there are and whenever one fails.
WITH claimed AS (
    INSERT INTO shop.shipments (order_id)
    SELECT id
    FROM stockade.orders
    WHERE status = 'confirmed'
        -- Not "confirmed since the last run": the feed commits each shard by itself, so an earlier order can come later.
        AND NOT EXISTS (SELECT FROM shop.shipments WHERE order_id = orders.id)
    ORDER BY confirmed_at, id
    LIMIT 100
    -- Of two workers that pick the same order, the second waits for the first, and skips it if that one commits.
    ON CONFLICT DO NOTHING
    RETURNING order_id
)
SELECT order_id, buyer, sku, quantity
FROM claimed
JOIN stockade.orders ON id = order_id
JOIN stockade.order_items USING (order_id)
ORDER BY order_id, sku;
