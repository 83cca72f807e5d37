CREATE TABLE orders (
    id text COLLATE "C" PRIMARY KEY,
    sale text NOT NULL,
    buyer text NOT NULL,
    status text NOT NULL,
    total numeric,
    currency text,
    channel text,
    reference text,
    metadata jsonb NOT NULL,
    version integer NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz,
    confirmed_at timestamptz,
    updated_at timestamptz NOT NULL
);

CREATE INDEX ON orders (sale, buyer);

CREATE TABLE order_items (
    order_id text COLLATE "C" NOT NULL,
    sku text NOT NULL,
    name text NOT NULL,
    quantity integer NOT NULL,
    price numeric,
    PRIMARY KEY (order_id, sku)
);

CREATE TABLE order_events (
    order_id text COLLATE "C" NOT NULL,
    version integer NOT NULL,
    status text NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (order_id, version)
);

CREATE TABLE feed_cursors (
    cluster text NOT NULL,
    shard integer NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (cluster, shard)
);
