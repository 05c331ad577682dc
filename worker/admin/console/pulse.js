// The fleet's status, asked for every few seconds while the tab is visible, and the history that the charts draw.

import { get } from "./api.js";
import { HISTORY_S } from "./chart.js";

const INTERVAL_MS = 2000;

export const pulse = Object.assign(new EventTarget(), { status: null, error: null, samples: [] });

const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);

function totals(status) {
  const ended = (...names) => sum(status.types.flatMap((type) => names.map((name) => type.endings[name])));
  return {
    at: Date.parse(status.time) / 1000,
    workers: status.workers.map((worker) => worker.id).sort().join(),
    finished: ended("done", "rejected", "duplicate"),
    failed: ended("dead", "review", "dropped"),
    waits: (status.types[0]?.queue_wait ?? []).map((_, index) => sum(status.types.map((type) => type.queue_wait[index]))),
  };
}

function record(status) {
  const now = totals(status);
  // Workers report about once a second, so a rate is taken over a few samples. Counters begin again with a worker.
  const before = pulse.samples.slice(-3).find((sample) => sample.totals.workers === now.workers)?.totals;
  const rate = (name) => (before && now.at > before.at ? Math.max(0, now[name] - before[name]) / (now.at - before.at) : NaN);
  pulse.samples = pulse.samples.filter((sample) => sample.at >= now.at - HISTORY_S);
  pulse.samples.push({
    at: now.at,
    totals: now,
    finished: rate("finished"),
    failed: rate("failed"),
    waits: before ? now.waits.map((value, index) => Math.max(0, value - before.waits[index])) : [],
    age: status.lanes[0]?.age_seconds ?? 0,
    budget: status.budget_tokens ?? NaN,
  });
}

export async function refresh() {
  try {
    const status = await get("status");
    record(status);
    Object.assign(pulse, { status, error: null });
  } catch (error) {
    pulse.error = error;
  }
  pulse.dispatchEvent(new Event("beat"));
}

export async function beat() {
  if (!document.hidden) await refresh();
  setTimeout(beat, INTERVAL_MS);
}

/** @param {"dead" | "review"} queue */
export const openEntries = (queue) =>
  sum((pulse.status?.entries ?? []).filter((row) => row.queue === queue).map((row) => row.count));
