// Draws one frame of the timeline. Only what is in view is touched.

import { jobText, nodeState } from "./text.js";
import { clockText, dayText, ticksBetween } from "./time.js";
import { LANE, partnerOf, rowsBetween } from "./timeline-layout.js";

export const AXIS = 34;
export const GUTTER = 176;
export const THINNEST_BAR = 3;
const SHORTEST_LABEL = 56;
const TICK_GAP = 76;
const COLOUR_NAMES = "surface sunken line line-strong text muted bad bad-soft warn warn-soft good now".split(" ");

/** A canvas cannot read CSS, so the theme's colours are looked up once and kept. */
export function readPalette(element) {
  const style = getComputedStyle(element);
  const bands = ["gold", "silver", "bronze"].flatMap((band) => [band, `${band}-soft`, `${band}-text`]);
  const colours = [...COLOUR_NAMES, ...bands].map((name) => [name, style.getPropertyValue(`--${name}`)]);
  const font = (weight, size) => `${weight} ${size}px ${style.fontFamily}`;
  return { ...Object.fromEntries(colours), strong: font(600, 12), plain: font(500, 11.5), small: font(400, 11) };
}

/** `view` is the size in pixels, the scroll position `top`, and the time from `from` over `span`. */
export function paintTimeline(pen, palette, layout, view, { now, focus }) {
  const scale = (view.width - GUTTER) / view.span;
  const frame = {
    pen, palette, layout, view, now, focus,
    x: (at) => GUTTER + (at - view.from) * scale,
    y: (offset) => AXIS + offset - view.top,
  };
  const rows = rowsBetween(layout, view.top, view.top + view.height - AXIS);
  const ticks = ticksBetween(view.from, view.from + view.span, TICK_GAP / scale);
  const bars = rows.flatMap((row) => row.bars.filter((bar) => bar.to > view.from && bar.from < view.from + view.span));
  pen.textBaseline = "middle";
  block(pen, palette.surface, 0, 0, view.width, view.height);
  for (const tick of ticks) {
    block(pen, tick.midnight ? palette["line-strong"] : palette.line, Math.round(frame.x(tick.at)), 0, 1, view.height);
  }
  for (const row of rows) paintBackdrop(frame, row);
  for (const bar of bars) paintBar(frame, bar);
  paintLinks(frame, bars);
  if (now != null) block(pen, palette.now, Math.round(frame.x(now)) - 0.5, AXIS, 1.5, view.height);
  block(pen, palette.surface, 0, 0, GUTTER, view.height);
  block(pen, palette.line, GUTTER - 1, 0, 1, view.height);
  for (const row of rows) (row.node ? paintNodeLabel : paintHeading)(frame, row);
  paintAxis(frame, ticks);
}

function block(pen, colour, x, y, width, height) {
  pen.fillStyle = colour;
  pen.fillRect(x, y, width, height);
}

/** Shortens the text to `room`, and returns its width. */
function write(pen, text, colour, font, x, y, room = Infinity) {
  pen.font = font;
  pen.fillStyle = colour;
  const { width } = pen.measureText(text);
  const kept = width > room ? Math.floor((text.length * room) / width) - 2 : text.length;
  if (kept === text.length) pen.fillText(text, x, y);
  else if (kept > 1) pen.fillText(`${text.slice(0, kept)}…`, x, y, room);
  return Math.min(width, room);
}

/** In a report, a node has the `outages` that were simulated. */
function paintBackdrop({ pen, palette, view, x, y }, row) {
  if (!row.node) {
    block(pen, palette.sunken, GUTTER, y(row.y), view.width, row.height);
    block(pen, palette.line, GUTTER, y(row.y), view.width, 1);
    return;
  }
  const state = nodeState(row.node);
  pen.globalAlpha = 0.7;
  if (state !== "ready") block(pen, palette[state === "lost" ? "bad-soft" : "warn-soft"], GUTTER, y(row.y), view.width, row.height);
  for (const { from, to } of row.node.outages ?? []) {
    const [left, right] = [Math.max(GUTTER, x(Date.parse(from))), Math.min(view.width, to ? x(Date.parse(to)) : Infinity)];
    if (right > left) block(pen, palette["bad-soft"], left, y(row.y), right - left, row.height);
  }
  pen.globalAlpha = 1;
  if (!row.card) block(pen, palette.line, GUTTER, y(row.y), view.width, 1);
}

function paintBar({ pen, palette, view, now, focus, x, y }, bar) {
  const { bundle, booking } = bar;
  const left = Math.max(x(bar.from), GUTTER - 8);
  const width = Math.max(Math.min(x(bar.to), view.width + 8) - left - 1, THINNEST_BAR);
  const [top, height] = [y(bar.y) + 2, LANE - 4];
  const isBackup = booking.replica === "backup";
  const inFocus = focus?.bundle.bundleId === bundle.bundleId;
  const isOver = now != null && bar.to <= now;
  const isLost = booking.lostSince && !booking.superseded;
  pen.globalAlpha = inFocus ? 1 : bar.faded ? 0.2 : isOver ? 0.5 : 1;
  if (width < 8) {
    block(pen, palette[bundle.band], left, top, width, height);
  } else {
    pen.beginPath();
    pen.roundRect(left + 0.5, top + 0.5, width - 1, height - 1, 4);
    pen.fillStyle = isBackup ? palette.surface : palette[`${bundle.band}-soft`];
    pen.fill();
    pen.strokeStyle = isLost ? palette.bad : inFocus ? palette.text : palette[bundle.band];
    pen.lineWidth = isLost || bar === focus ? 2 : 1;
    pen.setLineDash(isBackup ? [4, 2] : []);
    pen.stroke();
    pen.setLineDash([]);
  }
  const textLeft = Math.max(left, GUTTER) + 9;
  const room = left + width - textLeft - 4;
  const [colour, middle] = [palette[`${bundle.band}-text`], top + height / 2 + 0.5];
  const roomBeside = Math.min(x(bar.nextFrom), view.width) - left - width - 14;
  if (room < SHORTEST_LABEL && roomBeside > SHORTEST_LABEL) {
    write(pen, bundle.bundleId, colour, palette.plain, left + width + 6, middle, roomBeside);
  } else if (room > 20) {
    const used = write(pen, bundle.bundleId, colour, palette.strong, textLeft, middle, room) + 7;
    const detail = jobText(booking) + (booking.gpuShare ? ` · ${booking.gpuShare}` : "");
    if (room - used > 30) write(pen, detail, colour, palette.small, textLeft + used, middle, room - used);
  }
  pen.globalAlpha = 1;
}

/** One link a bundle. It runs out of view only for the bundle in focus, or such links would cover everything. */
function paintLinks({ pen, palette, layout, focus, x, y }, bars) {
  const [inView, linked] = [new Set(bars), new Set()];
  for (const bar of focus && inView.has(focus) ? [focus, ...bars] : bars) {
    if (linked.has(bar.bundle) || bar.faded || (bar.booking.replica !== "backup" && bar !== focus)) continue;
    const partner = partnerOf(layout, bar);
    if (!partner || (bar !== focus && !inView.has(partner))) continue;
    linked.add(bar.bundle);
    const at = Math.max(x(Math.max(bar.from, partner.from)), GUTTER + 3);
    const ends = [bar, partner].map((each) => y(each.y) + LANE / 2);
    pen.strokeStyle = pen.fillStyle = bar === focus ? palette.text : palette[bar.bundle.band];
    pen.lineWidth = bar === focus ? 1.5 : 1;
    pen.beginPath();
    pen.moveTo(at, ends[0]);
    pen.bezierCurveTo(at - 16, ends[0], at - 16, ends[1], at, ends[1]);
    pen.stroke();
    for (const end of ends) {
      pen.beginPath();
      pen.arc(at, end, 2.75, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}

function paintHeading({ pen, palette, view, y }, row) {
  const middle = y(row.y) + row.height / 2 + 1;
  block(pen, palette.sunken, 0, y(row.y), GUTTER, row.height);
  block(pen, palette.line, 0, y(row.y), GUTTER, 1);
  const used = write(pen, row.title, palette.text, palette.strong, 14, middle, view.width / 2);
  write(pen, row.note, palette.muted, palette.small, 24 + used, middle);
}

function paintNodeLabel({ pen, palette, y }, row) {
  if (row.card) {
    const middle = y(row.y) + (row.bars.length ? LANE / 2 : 9);
    const name = [`GPU ${row.card.index}`, row.card.model].filter(Boolean).join(" · ");
    write(pen, name, palette.muted, palette.small, 28, middle, GUTTER - 36);
    return;
  }
  const [state, middle] = [nodeState(row.node), y(row.y) + 4 + LANE / 2];
  const colour = palette[{ ready: "good", lost: "bad" }[state] ?? "warn"];
  block(pen, palette.line, 0, y(row.y), GUTTER, 1);
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(17, middle, 3, 0, 2 * Math.PI);
  pen.fill();
  const room = GUTTER - (state === "ready" ? 36 : 92);
  const used = write(pen, row.node.nodeId, palette.text, palette.plain, 28, middle, room);
  if (state !== "ready") write(pen, state, colour, palette.small, 35 + used, middle);
}

function paintAxis({ pen, palette, view, now, x }, ticks) {
  const middle = AXIS / 2;
  const nowX = now == null ? -Infinity : x(now);
  block(pen, palette.surface, 0, 0, view.width, AXIS);
  block(pen, palette["line-strong"], 0, AXIS - 1, view.width, 1);
  write(pen, dayText(view.from), palette.text, palette.strong, 14, middle);
  pen.textAlign = "center";
  for (const { at, label, midnight } of ticks) {
    if (x(at) < GUTTER || x(at) > view.width - 20 || Math.abs(x(at) - nowX) < (midnight ? 58 : 48)) continue;
    write(pen, label, midnight ? palette.text : palette.muted, midnight ? palette.strong : palette.small, x(at), middle);
  }
  if (nowX >= GUTTER && nowX <= view.width) {
    block(pen, palette.now, Math.round(nowX) - 0.5, middle, 1.5, middle);
    pen.beginPath();
    pen.roundRect(nowX - 24, middle - 10, 48, 20, 10);
    pen.fill();
    write(pen, clockText(now), "#fff", palette.strong, nowX, middle + 0.5);
  }
  pen.textAlign = "left";
}
