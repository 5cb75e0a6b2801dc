// The timeline with its controls, as the console and the report both show it.

import { fill, h } from "./dom.js";
import { DAY, HOUR, MINUTE } from "./time.js";
import { TimelineCanvas } from "./timeline-canvas.js";
import { layOut } from "./timeline-layout.js";
import { bandTag, empty, iconButton, searchBox } from "./widgets.js";

const SPANS = { "1h": HOUR, "6h": 6 * HOUR, "12h": 12 * HOUR, "2d": 2 * DAY, "7d": 7 * DAY, "30d": 30 * DAY };

/** `now` is a function, or left out where there is no present. `whenEmpty` stands in for a fleet of no nodes. */
export function createTimeline({ now = () => null, onOpen, whenEmpty }) {
  const filter = { query: "", cards: true };
  let data = { nodes: [], bundles: [] };

  const canvas = new TimelineCanvas({ now, onOpen, onView: markSpan });
  const spanButtons = Object.entries(SPANS).map(([label, span]) =>
    h("button", { onclick: () => canvas.zoom(span / canvas.view.span) }, label));
  const cover = h(".timeline-cover", h("span.muted", "Loading…"));

  function markSpan() {
    Object.values(SPANS).forEach((span, position) =>
      spanButtons[position].setAttribute("aria-pressed", Math.abs(canvas.view.span / span - 1) < 0.01));
  }

  function arrange(changes) {
    canvas.show(layOut(data.nodes, data.bundles, Object.assign(filter, changes)));
    const noMatch = () => empty("search", "Nothing matches", "No node, pool, zone, queue or booked bundle has that name.");
    fill(cover, !canvas.layout.rows.length && (data.nodes.length ? noMatch() : whenEmpty));
  }

  /** An open-ended booking counts up to `until`. */
  function fit(until = now() ?? data.until) {
    const bars = canvas.layout.bars.filter((bar) => !bar.faded);
    const from = bars.reduce((first, bar) => Math.min(first, bar.from), bars.length ? Infinity : until);
    const to = bars.reduce((last, bar) => Math.max(last, bar.to < Infinity ? bar.to : Math.max(bar.from, until)), from);
    const span = to - from < MINUTE && !bars.some((bar) => bar.to < Infinity) ? HOUR : to - from;
    canvas.setWindow(from - 0.04 * span, 1.12 * span);
  }

  const onCards = (event) => arrange({ cards: event.target.checked });
  const toolbar = h(".toolbar",
    searchBox("Find a bundle, node or zone", (query) => arrange({ query })),
    h("label.check", h("input", { type: "checkbox", checked: true, onchange: onCards }), "Cards"),
    h(".spacer"),
    h(".segments", { role: "group", "aria-label": "Time in view" }, spanButtons),
    h(".segments",
      iconButton("minus", "Zoom out", () => canvas.zoom(1.5)),
      iconButton("plus", "Zoom in", () => canvas.zoom(1 / 1.5))),
    h(".segments",
      h("button", { onclick: () => fit() }, "Fit"),
      now() != null && h("button", { onclick: () => canvas.goToNow() }, "Now")));
  const legend = h(".legend",
    ["gold", "silver", "bronze"].map(bandTag),
    h("span.band.backup", "backup"),
    h("span.band.lost", "node lost"),
    h(".spacer"),
    h("span.hints", "Drag to move · ", h("kbd", "Ctrl"), " + wheel to zoom · ", h("kbd", "J"), h("kbd", "K"), " to select"));
  canvas.element.append(cover);
  canvas.goToNow();

  return {
    element: h("section.card.timeline", toolbar, canvas.element, legend),
    fit,
    redraw: () => canvas.redraw(),
    /** `until` is where Fit ends open-ended bookings when there is no present. */
    show(nodes, bundles, until) {
      data = { nodes, bundles, until };
      arrange();
    },
  };
}
