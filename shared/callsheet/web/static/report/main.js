// A simulation's report: the timeline, the summary, and every bundle and node.

import { bundleTable } from "../bundle-table.js";
import { fill, h } from "../dom.js";
import { applyTheme } from "../preferences.js";
import { amountText, holdingsText, jobText, resourceName } from "../text.js";
import { durationText, momentText, windowText } from "../time.js";
import { createTimeline } from "../timeline.js";
import { badge, bandTag, brand, card, empty, facts, gauge, notice, openDialog, pairs, preferenceControls, reasonList, stat, table, toneOf } from "../widgets.js";

const { bundles, nodes, summary, warnings } = JSON.parse(document.getElementById("data").textContent);
const bundlesById = new Map(bundles.map((bundle) => [bundle.bundleId, bundle]));

function open(bundle) {
  const columns = { Job: jobText, Node: (each) => each.nodeId, Window: (each) => windowText(each.from, each.to), Holds: holdingsText };
  const tags = Object.entries(bundle.tags).map(([job, values]) => [`Tags of ${job}`, pairs(values)]);
  openDialog(h("form.stack.wide", { method: "dialog" },
    h(".row", h("h1", bundle.bundleId), badge(bundle.phase), h(".spacer"), h("button", "Close")),
    card(null, facts({ Band: bandTag(bundle.band), Pool: bundle.pool, Queue: bundle.queue, Series: bundle.series, ...Object.fromEntries(tags) })),
    reasonList(bundle.reasons),
    bundle.bookings.length > 0 && card(null, table(columns, bundle.bookings))));
}

const Bundle = ({ bundleId }) => h("button.link", { onclick: () => open(bundlesById.get(bundleId)) }, bundleId);
const Band = (each) => bandTag(each.band);
const listing = (title, columns, items) =>
  card([title, h("span.count", items.length)], items.length ? table(columns, items, { shown: 10 }) : h("p.padded.muted", "None."));

function poolsCard() {
  const use = (figures) => ({ pool, resource }) => {
    const [used, total] = [pool[figures][resource], pool.total[resource]];
    return gauge(`${Math.round((100 * used) / total)}%`, used, total, amountText(resource));
  };
  const columns = {
    Pool: ({ pool }) => pool.name,
    Resource: ({ resource }) => resourceName(resource),
    Mean: use("mean"),
    Peak: use("peak"),
    "Peak at": ({ pool, resource }) => (pool.peak[resource] ? momentText(pool.peakAt[resource]) : "–"),
  };
  return card("Use of pools", table(columns, summary.pools.flatMap((pool) => Object.keys(pool.total).map((resource) => ({ pool, resource })))));
}

function afterwards({ moved, at, resumed }) {
  if (moved) return "Moved, and kept its window";
  if (!resumed) return "Did not resume";
  const pauseMs = Date.parse(resumed) - Date.parse(at);
  return pauseMs > 0 ? `Resumed after ${durationText(pauseMs)}` : "Resumed at once";
}

function tables() {
  const all = bundleTable(Bundle);
  all.show(bundles);
  return [
    poolsCard(),
    listing("Missed, failed or refused", {
      Bundle, Phase: (each) => badge(each.phase), Band, Start: (each) => h("span.nowrap", momentText(each.start)), Why: (each) => reasonList(each.reasons),
    }, summary.missed),
    listing("Waits", {
      Bundle, Band, Due: (each) => momentText(each.due),
      Waited: (each) => durationText(1000 * each.seconds) + (each.started ? "" : " so far"), Why: (each) => h("code", each.code),
    }, summary.waits),
    listing("Displacements", {
      Bundle, For: (each) => each.by ?? "a later booking", At: (each) => momentText(each.at), Then: afterwards,
    }, summary.displacements),
    all.element,
    listing("Nodes", {
      Node: (node) => node.nodeId, Pool: (node) => node.pool, Zone: (node) => node.az ?? "–", Capacity: (node) => node.totalCapacity,
      GPUs: (node) => node.gpus.length, Labels: (node) => pairs(node.labels),
    }, nodes),
  ];
}

applyTheme();
const timeline = createTimeline({ onOpen: open, whenEmpty: empty("fleet", "No nodes", "The manifests hold no Node document.") });
const [period, below] = [h("span.muted"), h(".stack")];
function showTimes() {
  fill(period, windowText(summary.from, summary.to));
  fill(below, tables());
}
fill(document.body, h("main.report.stack",
  h("header.row", brand(), h("h1", "Simulation"), period, h(".spacer"), preferenceControls()),
  warnings.map((warning) => notice("warn", warning)),
  h(".stats", stat("Bundles", bundles.length),
    Object.entries(summary.phases).map(([phase, count]) => stat(phase[0].toUpperCase() + phase.slice(1), count, { tone: toneOf(phase).replace("quiet", "") })),
    stat("Nodes", nodes.length)),
  timeline.element, below));
addEventListener("preferences", showTimes);
showTimes();
timeline.show(nodes, bundles, Date.parse(summary.to));
timeline.fit();
