/** @import { Sale } from "../types.js" */
import { t } from "../text/index.js";
import { toast } from "../ui/toast.js";

/**
 * Says that a change to a sale was made, and which shards still sell under the old terms.
 *
 * @param {Sale} sale The answer to the change.
 * @param {string} message
 */
export function announceChange({ pending_shards }, message) {
  if (pending_shards) toast(`${message} ${t("sale.pending", { shards: pending_shards.join(", ") })}`, "warn");
  else toast(message);
}
