// Bundles in a table, with a search and a choice of phase, as the console and the report both show them.

import { fill, h } from "./dom.js";
import { tally } from "./lists.js";
import { nodesText, numberText, whenText } from "./text.js";
import { badge, bandTag, empty, searchBox, table } from "./widgets.js";

const PHASES = "running starting degraded stopping booked pending completed failed missed refused deleting deleted".split(" ");

/** `nameOf` makes the first cell. */
export function bundleTable(nameOf, phase = null) {
  const [choices, body] = [h(".segments", { role: "group", "aria-label": "Phase" }), h("div")];
  const columns = {
    Bundle: nameOf,
    Phase: (bundle) => badge(bundle.phase),
    Band: (bundle) => bandTag(bundle.band),
    Window: (bundle) => h("span.nowrap", whenText(bundle)),
    Pool: (bundle) => bundle.pool,
    Queue: (bundle) => bundle.queue ?? "–",
    "Where, or why not": (bundle) => h("span.muted", bundle.reasons[0]?.message ?? nodesText(bundle)),
  };
  const paging = {};
  let [bundles, query] = [[], ""];

  function show(latest = bundles) {
    bundles = latest;
    const texts = (bundle) => [bundle.bundleId, bundle.pool, bundle.queue, bundle.band, ...bundle.bookings.map((each) => each.nodeId)];
    const found = query ? bundles.filter((bundle) => texts(bundle).some((text) => text?.toLowerCase().includes(query))) : bundles;
    const byPhase = tally(found, (bundle) => bundle.phase).set(null, found);
    const choice = (each) => h("button", { "aria-pressed": String(each === phase), onclick: () => ((phase = each), show()) },
      each ?? "all", h("span.count", numberText(byPhase.get(each)?.length ?? 0)));
    fill(choices, [null, ...PHASES].filter((each) => byPhase.has(each) || each === phase).map(choice));
    const none = bundles.length ? empty("search", "Nothing matches") : empty("bundles", "No bundles");
    fill(body, byPhase.get(phase)?.length ? table(columns, byPhase.get(phase), paging) : none);
  }

  const search = searchBox("Find a bundle, queue or node", (text) => ((query = text), show()));
  return { element: h("section.card", h(".toolbar", search, h(".spacer"), choices), body), show };
}
