// The timeline's canvas: what is in view, and how the pointer and the keyboard move it.

import { fill, h } from "./dom.js";
import { holdingsText, jobText } from "./text.js";
import { DAY, durationText, HOUR, SECOND, windowText } from "./time.js";
import { LANE, layOut, partnerOf, rowsBetween } from "./timeline-layout.js";
import { AXIS, GUTTER, paintTimeline, readPalette, THINNEST_BAR } from "./timeline-paint.js";
import { badge, bandTag } from "./widgets.js";

const SHORTEST_SPAN = 20 * SECOND;
const LONGEST_SPAN = 1000 * DAY;
const LATEST_TIME = Date.UTC(3000, 0);
const NOW_POSITION = 0.15;
const KEYS_HELP = "Timeline. Arrows move, plus and minus zoom, J and K select a booking, Enter opens it.";

export class TimelineCanvas {
  view = { from: 0, span: 12 * HOUR, top: 0, width: 0, height: 0 };
  layout = layOut([], []);
  /** Whether the view moves on with the clock. */
  following = false;
  #focus = null;
  #palette = null;
  #frameAsked = false;
  #drag = null;

  /** `now` gives the time, or null where there is no line for it. */
  constructor({ now, onOpen, onView }) {
    Object.assign(this, { now, onOpen, onView });
    this.canvas = h("canvas");
    this.pen = this.canvas.getContext("2d", { alpha: false });
    this.extent = h(".timeline-extent", this.canvas);
    this.scroller = h(".timeline-scroller", { tabindex: 0, role: "application", "aria-label": KEYS_HELP }, this.extent);
    this.tip = h(".tip", { role: "status" });
    this.element = h(".timeline-body", this.scroller, this.tip);
    this.#listen();
  }

  show(layout) {
    const focus = this.#focus;
    const sameBooking = (bar) => bar.booking.serial === focus.booking.serial;
    this.layout = layout;
    this.extent.style.height = `${layout.height + AXIS}px`;
    this.#setFocus(focus && layout.barsOf.get(focus.bundle.bundleId)?.find(sameBooking));
    this.redraw();
  }

  setWindow(from, span, following = false) {
    this.view.span = Math.min(LONGEST_SPAN, Math.max(SHORTEST_SPAN, span));
    this.view.from = Math.min(LATEST_TIME, Math.max(0, from));
    this.following = following;
    this.onView();
    this.redraw();
  }

  goToNow(span = this.view.span) {
    if (this.now() != null) this.setWindow(this.now() - NOW_POSITION * span, span, true);
  }

  /** `anchor` is the share of the width that keeps its time. */
  zoom(factor, anchor) {
    const { from, span } = this.view;
    const next = Math.min(LONGEST_SPAN, Math.max(SHORTEST_SPAN, span * factor));
    if (this.following && anchor == null) this.goToNow(next);
    else this.setWindow(from + (anchor ?? 0.5) * (span - next), next);
  }

  redraw() {
    if (this.#frameAsked) return;
    this.#frameAsked = true;
    requestAnimationFrame(() => {
      this.#frameAsked = false;
      if (this.element.isConnected) this.#paint();
    });
  }

  #paint() {
    const { canvas, pen, scroller, view } = this;
    Object.assign(view, { width: scroller.clientWidth, height: scroller.clientHeight, top: scroller.scrollTop });
    const [width, height] = [view.width, view.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      Object.assign(canvas.style, { width: `${view.width}px`, height: `${view.height}px` });
    }
    if (view.width <= GUTTER) return;
    if (this.following) view.from = this.now() - NOW_POSITION * view.span;
    this.#palette ??= readPalette(this.element);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    paintTimeline(pen, this.#palette, this.layout, view, { now: this.now(), focus: this.#focus });
    if (this.#focus) this.#placeTip();
  }

  get #msPerPixel() {
    return this.view.span / (this.view.width - GUTTER);
  }

  #panBy(pixels) {
    this.setWindow(this.view.from + pixels * this.#msPerPixel, this.view.span);
  }

  #listen() {
    const { canvas, scroller } = this;
    new ResizeObserver(() => this.redraw()).observe(scroller);
    addEventListener("preferences", () => {
      this.#palette = null;
      this.redraw();
    });
    scroller.addEventListener("scroll", () => this.redraw());
    scroller.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    scroller.addEventListener("keydown", (event) => this.#onKey(event));
    scroller.addEventListener("blur", () => this.#setFocus(null));
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.#drag = { x: event.clientX, y: event.clientY, moved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.#onMove(event));
    canvas.addEventListener("pointerleave", () => this.#setFocus(null));
    canvas.addEventListener("pointercancel", () => (this.#drag = null));
    canvas.addEventListener("pointerup", (event) => {
      const clicked = this.#drag && !this.#drag.moved && this.#barAt(event);
      this.#drag = null;
      if (clicked) this.onOpen(clicked.bundle);
    });
  }

  #onWheel(event) {
    if (event.ctrlKey || event.metaKey) {
      const turn = Math.max(-30, Math.min(30, event.deltaY));
      this.zoom(Math.exp(turn / 100), Math.max(0, event.offsetX - GUTTER) / (this.view.width - GUTTER));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.#panBy(event.deltaX || event.deltaY);
    } else {
      return;
    }
    event.preventDefault();
  }

  #onMove(event) {
    const drag = this.#drag;
    if (!drag) {
      const bar = this.#barAt(event);
      this.canvas.style.cursor = bar ? "pointer" : "";
      this.#setFocus(bar);
    } else if (drag.moved || Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 4) {
      this.#setFocus(null);
      this.#panBy(drag.x - event.clientX);
      this.scroller.scrollTop += drag.y - event.clientY;
      this.#drag = { x: event.clientX, y: event.clientY, moved: true };
    }
  }

  #onKey(event) {
    const action = {
      ArrowLeft: () => this.#panBy(-80),
      ArrowRight: () => this.#panBy(80),
      "+": () => this.zoom(1 / 1.5),
      "=": () => this.zoom(1 / 1.5),
      "-": () => this.zoom(1.5),
      n: () => this.goToNow(),
      j: () => this.#selectNext(1),
      k: () => this.#selectNext(-1),
      Enter: () => this.#focus && this.onOpen(this.#focus.bundle),
      Escape: () => this.#setFocus(null),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  #barAt({ offsetX, offsetY }) {
    if (offsetX < GUTTER || offsetY < AXIS) return null;
    const [y, at] = [offsetY - AXIS + this.view.top, this.view.from + (offsetX - GUTTER) * this.#msPerPixel];
    const endOf = (bar) => Math.max(bar.to, bar.from + THINNEST_BAR * this.#msPerPixel);
    const isHit = (bar) => bar.y <= y && y < bar.y + LANE && bar.from <= at && at < endOf(bar);
    return rowsBetween(this.layout, y, y)[0]?.bars.findLast(isHit);
  }

  #selectNext(direction) {
    const { scroller, view } = this;
    const bars = this.layout.bars.filter((bar) => !bar.faded);
    const position = bars.indexOf(this.#focus);
    const firstInView = () => bars.find((bar) => bar.y >= scroller.scrollTop && bar.to > view.from) ?? bars[0];
    const bar = position < 0 ? firstInView() : bars.at((position + direction) % bars.length);
    if (!bar) return;
    scroller.scrollTop = Math.min(bar.y - LANE, Math.max(scroller.scrollTop, bar.y + AXIS + 2 * LANE - view.height));
    if (bar.to <= view.from || bar.from >= view.from + view.span) this.setWindow(bar.from - view.span / 4, view.span);
    this.#setFocus(bar);
  }

  #setFocus(bar = null) {
    if (bar === this.#focus) return;
    this.#focus = bar;
    fill(this.tip, bar && tipOf(bar, partnerOf(this.layout, bar)));
    this.redraw();
  }

  #placeTip() {
    const { tip, view } = this;
    const left = GUTTER + Math.max(0, (this.#focus.from - view.from) / this.#msPerPixel) + 12;
    const top = AXIS + this.#focus.y - view.top;
    const y = top + LANE + 4 + tip.offsetHeight > view.height ? top - tip.offsetHeight - 4 : top + LANE + 4;
    tip.style.translate = `${Math.round(Math.max(0, Math.min(left, view.width - tip.offsetWidth - 8)))}px ${y}px`;
  }
}

function tipOf({ bundle, booking, from, to }, partner) {
  return [
    h(".tip-title", h("strong", bundle.bundleId), badge(bundle.phase), bandTag(bundle.band)),
    h("div", `${jobText(booking)} on ${booking.nodeId}`),
    h(".muted", windowText(booking.from, booking.to), to < Infinity && ` (${durationText(to - from)})`),
    h(".muted", holdingsText(booking)),
    partner && h(".muted", `Its ${partner.booking.replica} is on ${partner.booking.nodeId}`),
    booking.lostSince && h(".bad-text", booking.superseded ? "Its node was lost" : "Its node is lost, and it has no replacement yet"),
  ];
}
