// Every bundle, by phase.

import { bundleTable } from "../../bundle-table.js";
import { fill, h } from "../../dom.js";
import { byId } from "../../lists.js";
import { notice } from "../../widgets.js";
import { request } from "../api.js";
import { live, whileLive } from "../live.js";
import { bundleLink, heading } from "../parts.js";

export function bundlesPage({ signal, query }) {
  const list = bundleTable((bundle) => bundleLink(bundle.bundleId), query.get("phase"));
  const problem = h("div");
  whileLive(signal, () => list.show([...live.bundles.values()].sort(byId("bundleId"))));
  const onclick = () => downloadCalendar().catch((error) => fill(problem, notice("bad", error.message)));
  return [heading("Bundles", h(".spacer"), h("button", { onclick }, "Download calendar")), problem, list.element];
}

async function downloadCalendar() {
  const href = URL.createObjectURL(await (await request("GET", "calendar.ics")).blob());
  h("a", { href, download: "callsheet.ics" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
