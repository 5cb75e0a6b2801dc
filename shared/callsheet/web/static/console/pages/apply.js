// Paste a manifest, see the plan, apply it.

import { fill, h } from "../../dom.js";
import { counted } from "../../text.js";
import { momentText } from "../../time.js";
import { badge, card, empty, notice, reasonList, table } from "../../widgets.js";
import { mayChange, send } from "../api.js";
import { live } from "../live.js";
import { action, BOOKING_COLUMNS, bundleLink, heading } from "../parts.js";
import { toYaml } from "../yaml.js";

const IN_FULL = 5;

/** Kept while other pages are shown. */
let draft = "";

export function editManifest(manifest) {
  draft = toYaml(manifest);
  location.hash = "#/apply";
}

const example = () => `kind: Bundle
bundleId: example
pool: ${live.nodes.values().next().value?.pool ?? "default"}
startDateTime: +1h
duration: 30m
jobs:
  - jobName: encode
    requirements:
      requiredCapacity: 1
      priorityBand: gold
`;

export function applyPage() {
  const editor = h("textarea", { "aria-label": "Manifest", spellcheck: "false", wrap: "off", placeholder: "Paste YAML or JSON", oninput: edited });
  const result = h(".stack");
  const [plan, apply] = [action("button", "Plan", () => submit("plan")), action("button.primary", "Apply", () => submit("apply"))];
  const useExample = h("button", { onclick: () => ((editor.value = example()), edited()) }, "Use an example");

  /** Only the text that was planned can be applied. */
  function edited() {
    draft = editor.value;
    [plan.disabled, apply.disabled, useExample.hidden] = [!mayChange() || !draft.trim(), true, draft !== ""];
    fill(result, card(null, empty("check", "See the plan first", "A plan shows what would be booked, moved or displaced, and changes nothing.")));
  }

  async function submit(verb) {
    plan.disabled = apply.disabled = editor.readOnly = true;
    try {
      fill(result, outcome(await send("POST", verb, { body: draft, type: "application/yaml" }), verb === "plan"));
      apply.disabled = verb !== "plan";
    } catch (error) {
      fill(result, notice("bad", error.message), error.problems?.length > 0 && card(null, table(PROBLEM_COLUMNS, error.problems)));
    }
    plan.disabled = editor.readOnly = false;
  }

  editor.value = draft;
  edited();
  return [
    heading("Book"),
    h(".halves", h("section.card.editor", h(".toolbar", h("h2", "Manifest"), h(".spacer"), useExample, plan, apply), editor), result),
  ];
}

const PROBLEM_COLUMNS = {
  Line: (problem) => problem.line || "",
  Field: (problem) => problem.field && h("code", problem.field),
  Problem: (problem) => [problem.message, h(".muted", problem.hint)],
};

function outcome({ bundles, others = [], warnings = [] }, isPlan) {
  const isDenied = ({ result, phase }) => result === "rejected" || ["pending", "refused", "missed"].includes(phase);
  const denied = bundles.filter(isDenied);
  const verdict = denied.length ? `${denied.length} of ${counted(bundles.length, "bundle")} cannot be booked as asked.` : "All of it fits.";
  const nameOf = ({ bundleId }) => (isPlan ? bundleId : bundleLink(bundleId));
  const ordered = [...denied, ...bundles.filter((each) => !isDenied(each))];
  const brief = { Bundle: nameOf, Result: (each) => badge(each.result), Phase: (each) => badge(each.phase), Notes: notes };
  const inFull = (each) => card([nameOf(each), badge(each.result), badge(each.phase)],
    (each.reasons.length > 0 || each.displaces.length > 0) && h(".padded.stack", notes(each)),
    each.bookings.length > 0 && table(BOOKING_COLUMNS, each.bookings));
  return [
    notice(denied.length ? "warn" : isPlan ? "info" : "good", isPlan ? `${verdict} This is a plan: nothing has changed yet.` : `Applied. ${verdict}`),
    warnings.map((warning) => notice("warn", warning)),
    bundles.length > IN_FULL ? card(null, table(brief, ordered)) : ordered.map(inFull),
    others.length > 0 && card(null, table({ Kind: (each) => each.kind, Name: (each) => each.name, Result: (each) => badge(each.result) }, others)),
  ];
}

const notes = ({ reasons, displaces }) => [
  reasonList(reasons),
  displaces.map(({ bundleId, at, moved }) => h("p", bundleLink(bundleId), moved ? " moves elsewhere" : ` makes way from ${momentText(at)}`)),
];
