// Each queue's use of its quota, by cohort.

import { fill, h } from "../../dom.js";
import { byId, tally } from "../../lists.js";
import { amountText, resourceName } from "../../text.js";
import { badge, card, empty, gauge } from "../../widgets.js";
import { getAll } from "../api.js";
import { keepRead } from "../live.js";
import { failure, heading, loading } from "../parts.js";

export function queuesPage({ signal }) {
  const cohorts = h(".stack", loading());
  keepRead(signal, () => getAll("queues"), (queues, error) => {
    if (error) return fill(cohorts, failure(error));
    if (!queues.length) return fill(cohorts, card(null, empty("queues", "No queues", "Apply a Queue manifest to share the fleet by quota.")));
    fill(cohorts, [...tally(queues, (queue) => queue.cohort ?? "")].sort(byId(0)).map(([cohort, members]) =>
      card(cohort ? [cohort, h("span.muted", "These queues lend each other what they leave unused")] : "In no cohort",
        h(".tiles.padded.wide", members.map(tile)))));
  });
  return [heading("Queues"), cohorts];
}

function tile({ name, quota, usage, borrowed, admitted, pending, slack }) {
  function resource([key, limit]) {
    const text = amountText(key);
    return h("div", gauge(resourceName(key), usage[key], limit, text), borrowed[key] > 0 && h(".muted.below", `${text(borrowed[key])} borrowed`));
  }
  const unlimited = Object.entries(usage).filter(([key]) => !(key in quota))
    .map(([key, amount]) => h(".gauge-line", h("span.muted", resourceName(key)), h("span", amountText(key)(amount), h("span.muted", " / no limit"))));
  return h(".tile",
    h(".line", h("strong", name), h(".row", slack && badge("slack"), h("span.muted", `${admitted} admitted`), pending > 0 && h("span.badge.warn", `${pending} pending`))),
    h(".stack", Object.entries(quota).map(resource), unlimited));
}
