// The shapes that the console passes around. Those of the API are described in docs/api.md.

/** @typedef {{ query: URLSearchParams, signal: AbortSignal }} Visit */

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {"sales" | "orders" | "buyers" | "cluster"} [section]
 * @property {import("../shared/dom.js").Child} content
 */

/** @typedef {number | "unlimited"} Limit */

/**
 * @typedef {object} ItemTerms
 * @property {string} [sku]
 * @property {string} [name]
 * @property {string} [price]
 * @property {string} [list_price]
 * @property {number} [stock]
 * @property {Limit} [per_buyer]
 */

/** @typedef {{ items: ItemTerms[], currency?: string, follows?: string, [term: string]: any }} Terms As they were set. */
/** @typedef {{ terms: Terms, etag: string }} TermsVersion */

/**
 * @typedef {object} Item
 * @property {string} sku
 * @property {string} name
 * @property {string | null} price
 * @property {Limit} per_buyer
 * @property {number} stock
 * @property {number} [carried]
 * @property {number | null} available
 */

/**
 * @typedef {object} Sale
 * @property {string} id
 * @property {number} version
 * @property {string} name
 * @property {"upcoming" | "open" | "paused" | "ended"} status
 * @property {string | null} starts_at
 * @property {string | null} ends_at
 * @property {string | null} currency
 * @property {boolean} test
 * @property {string} [follows]
 * @property {number} item_count
 * @property {Item[]} items
 * @property {number[]} [pending_shards]
 */

/**
 * @typedef {object} Order
 * @property {string} id
 * @property {string} sale
 * @property {string} buyer
 * @property {"held" | "confirmed" | "expired" | "cancelled" | "refunded"} status
 * @property {{ sku: string, name: string, quantity: number, price: string | null }[]} items
 * @property {string | null} total
 * @property {string | null} currency
 * @property {string | null} channel
 * @property {string | null} reference
 * @property {Record<string, string> | null} metadata
 * @property {string} created_at
 * @property {string | null} expires_at
 * @property {string | null} confirmed_at
 */

/** @typedef {{ sku: string, stock: number, available: number, held: number, sold: number, in_transit: number }} ItemAudit */
/** @typedef {{ balanced: boolean, feed_pending: number, items: ItemAudit[] }} Audit */

/** @typedef {{ at: string, answers: Record<string, number>, p50_ms: number | null, p99_ms: number | null }} Second */
/** @typedef {{ available: number | null, held: number | null, sold: number | null }} Units Null while out of reach. */
/** @typedef {Units & { shard: number, region: string | null }} ShardStock */
/** @typedef {{ waiting: number, admitted: number }} Queue */

/**
 * @typedef {object} Live
 * @property {Second[]} seconds
 * @property {number} routers
 * @property {Queue | null} queue
 * @property {number} stock
 * @property {number | null} in_transit
 * @property {ShardStock[]} shards
 */

/**
 * @typedef {object} ClusterNode
 * @property {string} name
 * @property {string} address
 * @property {string | null} region
 * @property {"serving" | "drained" | "leaving"} duty
 * @property {boolean} up
 * @property {string | null} trouble
 * @property {number} keeps
 * @property {number} leads
 * @property {number | null} clock_offset_ms
 * @property {{ version: string, sync_ms: number, disk_free_bytes: number } | null} health
 */

/**
 * @typedef {object} Group
 * @property {number} group
 * @property {string | null} region
 * @property {string | null} leader
 * @property {string[]} nodes
 * @property {string[]} in_step
 * @property {string[]} leaving
 * @property {number | null} lag_entries
 */

/**
 * @typedef {object} Cluster
 * @property {boolean} settled
 * @property {boolean} restoring
 * @property {ClusterNode[]} nodes
 * @property {Group[]} groups
 * @property {{ feed_expected: boolean, feed: { trouble: string | null, lag_seconds: number } | null }} router
 */

/** @typedef {{ check: string, level: "ok" | "warning" | "failure", detail: string, remedy: string | null }} Finding */

/**
 * @typedef {object} Webhook
 * @property {string} id
 * @property {string} url
 * @property {boolean} stopped
 * @property {number | null} backlog
 * @property {number | null} lag_seconds
 * @property {string | null} failure
 */

export {};
