// The cluster's health. Its parts are read apart, since webhooks need a leader and the rest does not.

/** @import { Cluster, Page, Visit } from "../types.js" */
import { listWebhooks, readCluster, readFindings } from "../api.js";
import { count, measure } from "../format.js";
import { t } from "../text/index.js";
import { pageHeader, panel, stats } from "../ui/parts.js";
import { remote } from "../ui/remote.js";
import { findingsTable, groupsTable, nodesTable, webhooksTable } from "./tables.js";

/** @param {Visit} visit @returns {Page} */
export function clusterPage({ signal }) {
  const topology = remote({ load: readCluster, draw: overview, everyMs: 2000, signal });
  const findings = remote({ load: readFindings, draw: findingsTable, everyMs: 5000, signal });
  const webhooks = remote({ load: listWebhooks, draw: webhooksTable, everyMs: 5000, signal });
  const title = t("nav.cluster");
  const content = [
    pageHeader({ title, about: t("cluster.about") }),
    topology.element,
    panel({ title: t("doctor"), about: t("doctor.about") }, findings.element),
    panel({ title: t("webhooks") }, webhooks.element),
  ];
  return { title, section: "cluster", content };
}

/** @param {Cluster} cluster */
function overview(cluster) {
  const { nodes, groups } = cluster;
  return [
    stats([
      { label: t("status"), ...state(cluster) },
      { label: t("cluster.nodesUp"), ...share(nodes, (node) => node.up) },
      { label: t("cluster.groupsLed"), ...share(groups, (group) => group.leader !== null) },
      { label: t("feed"), ...feed(cluster) },
    ]),
    panel({ title: t("nodes") }, nodesTable(nodes)),
    panel({ title: t("groups"), about: t("groups.about") }, groupsTable(groups)),
  ];
}

/** @typedef {Omit<Parameters<typeof stats>[0][number], "label">} Figure */

/** @param {Cluster} cluster @returns {Figure} */
function state({ restoring, settled, nodes, groups }) {
  if (groups.some(({ leader }) => leader === null)) return { value: t("cluster.leaderless"), tone: "bad" };
  if (restoring) return { value: t("cluster.restoring"), tone: "warn" };
  if (nodes.some(({ up }) => !up)) return { value: t("cluster.degraded"), tone: "warn" };
  return settled ? { value: t("cluster.settled"), tone: "good" } : { value: t("cluster.settling"), tone: "warn" };
}

/**
 * @template Member
 * @param {Member[]} members
 * @param {(member: Member) => boolean} isWell
 * @returns {Figure}
 */
function share(members, isWell) {
  const well = members.filter(isWell).length;
  return { value: `${count(well)} / ${count(members.length)}`, tone: well < members.length ? "bad" : "" };
}

/** @param {Cluster} cluster @returns {Figure} */
function feed({ router: { feed, feed_expected } }) {
  if (!feed) return { value: t(feed_expected ? "feed.elsewhere" : "feed.off"), note: t("feed.none") };
  if (feed.trouble) return { value: t("feed.heldUp"), note: feed.trouble, tone: "bad" };
  return { value: measure(feed.lag_seconds, "unit.seconds"), note: t("feed.lag") };
}
