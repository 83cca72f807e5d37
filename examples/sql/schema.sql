-- The shop's own tables. None has a foreign key into the schema `stockade`, so that it can be dropped and refilled.
CREATE SCHEMA shop;

-- Every payment that the provider has reported, whatever became of its order.
CREATE TABLE shop.payments (
    id text PRIMARY KEY,
    order_id text NOT NULL,
    amount numeric NOT NULL,
    currency text NOT NULL
);

-- The payments to give back. Your refund job reads these, and calls the provider.
CREATE TABLE shop.refunds (
    payment_id text PRIMARY KEY REFERENCES shop.payments,
    reason text NOT NULL
);

-- Each of Stockade's events once, for the jobs that mail buyers and the like.
CREATE TABLE shop.inbox (
    event_id text PRIMARY KEY,
    event jsonb NOT NULL
);

-- The orders that have been handed to the warehouse.
CREATE TABLE shop.shipments (
    order_id text COLLATE "C" PRIMARY KEY,
    claimed_at timestamptz NOT NULL DEFAULT now()
);
