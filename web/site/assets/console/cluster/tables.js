/** @import { ClusterNode, Finding, Group, Webhook } from "../types.js" */
import { h } from "../../shared/dom.js";
import { count, measure, UNKNOWN } from "../format.js";
import { phraseOr, t } from "../text/index.js";
import { badge, named } from "../ui/parts.js";
import { sentence } from "../ui/problem.js";
import { table } from "../ui/table.js";

const GIB = 2 ** 30;
const CATALOG_GROUP = 0;
const LEVEL_TONES = /** @type {const} */ ({ failure: "bad", warning: "warn", ok: "good" });
/** The API stops counting a webhook's backlog here. */
const BACKLOG_CAP = 10_000;

/** @param {ClusterNode[]} nodes */
export function nodesTable(nodes) {
  /** @param {ClusterNode} node */
  const state = ({ up, duty, trouble }) =>
    up ? badge(t(`duty.${duty}`), duty === "serving" ? "good" : "warn") : named(badge(t("node.down"), "bad"), trouble);
  return table({
    rows: nodes,
    columns: [
      {
        title: t("node"),
        cell: ({ name, address, region }) => named(name, region ? `${address} · ${region}` : address),
      },
      { title: t("status"), cell: state },
      { title: t("node.leads"), kind: "number", cell: ({ leads, keeps }) => t("node.leads.of", { leads, keeps }) },
      { title: t("node.sync"), kind: "number", cell: ({ health }) => measure(health?.sync_ms, "unit.ms") },
      {
        title: t("node.disk"),
        kind: "number",
        cell: ({ health }) => measure(health && health.disk_free_bytes / GIB, "unit.gib"),
      },
      { title: t("node.clock"), kind: "number", cell: (node) => measure(node.clock_offset_ms, "unit.ms") },
      { title: t("node.version"), kind: "number", cell: ({ health }) => health?.version ?? UNKNOWN },
    ],
  });
}

/** @param {Group[]} groups */
export function groupsTable(groups) {
  /** @param {Group} group */
  const name = ({ group, region }) =>
    named(group === CATALOG_GROUP ? t("group.catalog") : t("shard", { number: group }), region);
  /** @param {Group} group */
  const replicas = ({ nodes, in_step, leaving }) => [
    nodes.map((node) => (in_step.includes(node) ? badge(node, "good") : badge(t("group.behind", { node }), "warn"))),
    leaving.map((node) => badge(t("group.leaving", { node }))),
  ];
  return table({
    rows: groups,
    columns: [
      { title: t("group"), cell: name },
      { title: t("group.leader"), cell: ({ leader }) => leader ?? badge(t("cluster.leaderless"), "bad") },
      { title: t("group.lag"), kind: "number", cell: (group) => count(group.lag_entries) },
      { title: t("group.replicas"), kind: "wide", cell: (group) => h("div", { class: "badges" }, replicas(group)) },
    ],
  });
}

/** @param {Finding[]} findings */
export function findingsTable(findings) {
  const worstFirst = Object.keys(LEVEL_TONES).flatMap((level) => findings.filter((finding) => finding.level === level));
  return table({
    rows: worstFirst,
    columns: [
      { title: t("doctor.check"), cell: ({ check }) => phraseOr(`check.${check}`, check) },
      { title: t("status"), cell: ({ level }) => badge(t(`level.${level}`), LEVEL_TONES[level]) },
      {
        title: t("doctor.finding"),
        kind: "wide",
        cell: ({ detail, remedy }) => h("div", { lang: "en" }, named(detail, remedy && sentence(remedy))),
      },
    ],
  });
}

/** @param {Webhook[]} webhooks */
export function webhooksTable(webhooks) {
  /** @param {Webhook} webhook */
  function state({ stopped, failure }) {
    if (stopped) return badge(t("webhook.stopped"), "warn");
    return failure ? named(badge(t("webhook.failing"), "bad"), failure) : badge(t("webhook.delivering"), "good");
  }
  return table({
    rows: webhooks,
    empty: t("webhooks.none"),
    columns: [
      { title: t("webhook"), cell: ({ id, url }) => named(id, url) },
      { title: t("status"), kind: "wide", cell: state },
      {
        title: t("webhook.backlog"),
        kind: "number",
        cell: ({ backlog }) => count(backlog) + (backlog === BACKLOG_CAP ? "+" : ""),
      },
      { title: t("webhook.lag"), kind: "number", cell: (webhook) => measure(webhook.lag_seconds, "unit.seconds") },
    ],
  });
}
