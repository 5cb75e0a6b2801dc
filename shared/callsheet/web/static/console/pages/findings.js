// What the auditor has open.

import { fill, h } from "../../dom.js";
import { momentText } from "../../time.js";
import { badge, card, empty, notice, stat, table } from "../../widgets.js";
import { get, getAll } from "../api.js";
import { keepRead, live } from "../live.js";
import { bundleLink, failure, heading, loading, nodeLink } from "../parts.js";

function objectLink({ object }) {
  if (live.bundles.has(object) !== live.nodes.has(object)) return live.nodes.has(object) ? nodeLink(object) : bundleLink(object);
  return h("span.nowrap", object);
}

const COLUMNS = {
  Severity: (finding) => badge(finding.severity),
  Rule: (finding) => h("code", finding.code),
  Object: objectLink,
  Finding: (finding) => finding.message,
  Since: (finding) => h("span.muted.nowrap", finding.since ? momentText(finding.since) : "this check"),
};

export function findingsPage({ signal }) {
  const [body, paging] = [h(".stack", loading()), {}];

  function show(findings, note) {
    const [warnings, notes] = ["warning", "note"].map((severity) => findings.filter((each) => each.severity === severity));
    const none = empty("check", "Nothing found", "The auditor looks at the fleet at intervals, and lists here what is broken or wasteful.");
    fill(body, note,
      h(".stats", stat("Warnings", warnings.length, { tone: warnings.length ? "warn" : "" }), stat("Notes", notes.length)),
      card(null, findings.length ? table(COLUMNS, [...warnings, ...notes], paging) : none));
  }

  async function checkNow({ currentTarget: button }) {
    button.disabled = true;
    await get("check").then(
      ({ findings }) => show(findings, notice("info", "Checked just now.")),
      (error) => fill(body, failure(error)));
    button.disabled = false;
  }

  keepRead(signal, () => getAll("findings"), (findings, error) => (error ? fill(body, failure(error)) : show(findings)));
  return [heading("Findings", h(".spacer"), h("button", { onclick: checkNow }, "Check now")), body];
}
