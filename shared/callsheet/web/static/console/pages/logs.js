// The end of one job's log, kept up to date.

import { fill, h } from "../../dom.js";
import { jobText } from "../../text.js";
import { at, get } from "../api.js";
import { keepRead } from "../live.js";

const TAIL_BYTES = 64 * 1024;
const EVERY_MS = 2000;
const COLOUR_CODES = /\x1b\[[0-9;]*[A-Za-z]/g;

export function logsCard(signal, bundleId) {
  const [choice, text] = [h("select", { "aria-label": "Job", onchange: watch }), h("pre.log", { tabindex: 0 })];
  const element = h("section.card", { hidden: true }, h("header.row", h("h2", "Logs"), h(".spacer"), choice), text);
  let jobs = new Map();
  let watching;

  function watch() {
    watching?.abort();
    watching = new AbortController();
    if (!jobs.size) return;
    const { job, instance, replica } = jobs.get(choice.value);
    const read = () => get(at("bundles", bundleId, "logs"), { job, instance, replica, tail: TAIL_BYTES });
    keepRead(AbortSignal.any([signal, watching.signal]), read, (answer, error) => {
      const atEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 20;
      const [log] = answer?.logs ?? [{ error: error.message }];
      fill(text, log.text?.replace(COLOUR_CODES, "") || h("span.muted", log.error ?? "It has written nothing."));
      if (atEnd) text.scrollTop = text.scrollHeight;
    }, EVERY_MS);
  }

  /** `started` are the jobs that agents have reported. */
  function follow(started) {
    const [before, chosen] = [[...jobs.keys()].join(), choice.value];
    jobs = new Map(started.map((job) => [jobText(job), job]));
    element.hidden = !jobs.size;
    if ([...jobs.keys()].join() === before) return;
    fill(choice, [...jobs.keys()].map((name) => h("option", { selected: name === chosen }, name)));
    watch();
  }

  return { element, follow };
}
