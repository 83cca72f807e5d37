-- The units of each SKU that are paid for and not refunded. An audit's `sold` also has those refunded without a restock.
SELECT sale, sku, sum(quantity) AS units, sum(quantity * price) AS revenue, currency
FROM stockade.orders
JOIN stockade.order_items ON order_id = id
WHERE status = 'confirmed'
GROUP BY sale, sku, currency
ORDER BY sale, sku;
