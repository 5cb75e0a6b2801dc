// The page's copy of the bundles and nodes. Events only say what to read again, so their order does not matter.

import { at, get, getAll, now, pause, readEvents, request, signIn } from "./api.js";

const IDS_A_REQUEST = 100;
const FEW_NODES = 10;
const SHORTEST_REST_MS = 200;
/** It rests this many times as long as a read took, so that an open console costs a busy fleet little. */
const REST_PER_READ = 4;
const RETRY_MS = 2000;
/** No event tells what a restore or a failover of the store has undone. */
const REREAD_MS = 5 * 60 * 1000;

/** Raises `change` when bundles or nodes have changed, `news` on any event, and `link` when `trouble` has changed. */
export const live = Object.assign(new EventTarget(), {
  bundles: new Map(),
  nodes: new Map(),
  loaded: false,
  /** Why the copy is not being kept up, or null. */
  trouble: null,
  /** How many pages show what is reserved on nodes. Without one, a booking is no reason to read its nodes. */
  showingUsage: 0,
});

const stale = { bundles: new Set(), nodes: new Set(), usage: new Set(), other: false };
/** When time alone next changes each bundle's phase, or what it reserves. */
const turns = new Map();

const on = (type, signal, listener) => live.addEventListener(type, listener, { signal });

function setTrouble(trouble) {
  live.trouble = trouble;
  live.dispatchEvent(new Event("link"));
}

function putBundle(bundleId, bundle, asOf) {
  for (const each of [live.bundles.get(bundleId), bundle]) each?.bookings.forEach(({ nodeId }) => stale.usage.add(nodeId));
  const times = bundle ? [bundle.start, bundle.stop, ...bundle.bookings.flatMap(({ from, to }) => [from, to])] : [];
  const turn = times.map(Date.parse).reduce((first, time) => (time > asOf && time < first ? time : first), Infinity);
  turn < Infinity ? turns.set(bundleId, turn) : turns.delete(bundleId);
  bundle ? live.bundles.set(bundleId, bundle) : live.bundles.delete(bundleId);
}

async function readBundles(ids, signal) {
  const asOf = now();
  let found = [];
  if (!ids) found = await getAll("bundles", { wide: true }, signal);
  for (let start = 0; start < ids?.length; start += IDS_A_REQUEST) {
    found.push(...await getAll("bundles", { wide: true, id: ids.slice(start, start + IDS_A_REQUEST) }, signal));
  }
  const byId = new Map(found.map((bundle) => [bundle.bundleId, bundle]));
  for (const id of ids ?? new Set([...live.bundles.keys(), ...byId.keys()])) putBundle(id, byId.get(id), asOf);
}

async function readNodes(ids, signal) {
  if (!ids || ids.length > FEW_NODES) {
    stale.usage.clear();
    live.nodes = new Map((await getAll("nodes", {}, signal)).map((node) => [node.nodeId, node]));
    return;
  }
  for (const id of ids) {
    try {
      live.nodes.set(id, await get(at("nodes", id), {}, signal));
    } catch (error) {
      if (error.status !== 404) throw error;
      live.nodes.delete(id);
    }
  }
}

function take(set) {
  const items = [...set];
  set.clear();
  return items;
}

async function catchUp(signal) {
  const settled = now() - 500;
  for (const [bundleId, turn] of turns) if (turn <= settled) stale.bundles.add(bundleId);
  const bundleIds = take(stale.bundles);
  await readBundles(bundleIds, signal);
  const nodeIds = [...new Set([...take(stale.nodes), ...(live.showingUsage ? take(stale.usage) : [])])];
  await readNodes(nodeIds, signal);
  if (bundleIds.length || nodeIds.length) live.dispatchEvent(new Event("change"));
  if (bundleIds.length || nodeIds.length || stale.other) live.dispatchEvent(new Event("news"));
  stale.other = false;
}

async function readEverything(signal) {
  await Promise.all([readBundles(null, signal), readNodes(null, signal)]);
  stale.usage.clear();
  live.loaded = true;
  setTrouble(null);
  for (const type of ["change", "news"]) live.dispatchEvent(new Event(type));
}

function hear({ kind, name }) {
  if (kind === "bundle" || kind === "node") stale[`${kind}s`].add(name);
  else stale.other = true;
}

/** Listens first and reads second, so that no change falls between the two. */
async function follow(link) {
  await signIn();
  const stream = await request("GET", "events/stream", { signal: link.signal });
  readEvents(stream, hear).catch(() => {}).then(() => link.abort());
  for (let rereadAt = 0; !link.signal.aborted;) {
    if (performance.now() >= rereadAt) {
      await readEverything(link.signal);
      rereadAt = performance.now() + REREAD_MS;
    }
    const began = performance.now();
    await catchUp(link.signal);
    await pause(Math.min(10000, Math.max(SHORTEST_REST_MS, REST_PER_READ * (performance.now() - began))));
  }
}

/** Never returns. A hidden tab asks for nothing. */
export async function keepLive() {
  for (;;) {
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    const link = new AbortController();
    document.addEventListener("visibilitychange", () => link.abort(), { signal: link.signal });
    const cause = await follow(link).then(() => "The event stream has ended.", (error) => error.message);
    link.abort();
    if (document.hidden) continue;
    setTrouble(cause);
    await pause(RETRY_MS);
  }
}

/** Reads now, after news and at intervals, and calls `show(value, error)` whenever the answer differs. */
export async function keepRead(signal, read, show, everyMs = 15000) {
  let [due, shown] = [0, null];
  on("news", signal, () => (due = 0));
  while (!signal.aborted) {
    const began = performance.now();
    if (began >= due && !document.hidden) {
      due = began + everyMs;
      const [value, error] = await read().then((found) => [found], (failure) => [undefined, failure]);
      const text = error?.message ?? JSON.stringify(value);
      if (text !== shown && !signal.aborted) show(value, error);
      shown = text;
    }
    await pause(Math.max(SHORTEST_REST_MS, Math.min(10000, REST_PER_READ * (performance.now() - began))));
  }
}

/** Calls `show` once the copy is loaded, and after each change. */
export function whileLive(signal, show) {
  on("change", signal, show);
  if (live.loaded) show();
}
