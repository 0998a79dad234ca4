// The crawl's latest status and its recent rates, shared by the header and the views.

import { ask, events, repeat } from "./server.js";

export const live = { status: null, error: "", samples: [], control: false };

const KEPT_SECONDS = 3600;

async function refresh() {
  try {
    const { samples, ...rest } = await ask("status", { since: live.samples.at(-1)?.time ?? 0 });
    const all = [...live.samples, ...samples];
    Object.assign(live, rest, { samples: all.filter(({ time }) => time > all.at(-1).time - KEPT_SECONDS) });
  } catch (error) {
    Object.assign(live, { status: null, error: error.message });
  }
  events.dispatchEvent(new Event("status"));
}

export const followStatus = (signal) => repeat(refresh, 1, signal);

export function onStatus(draw, signal) {
  events.addEventListener("status", draw, { signal });
  draw();
}
