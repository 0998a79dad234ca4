// The stages in the order that a page passes them, each with its rate and the records that wait for it.

import { html } from "./dom.js";
import { bytes, count, counted, duration, rate } from "./format.js";
import { badge } from "./parts.js";

function stages({ rates, frontier, leased, by_status, unsearchable, total }) {
  const perSecond = (name) => `${rate(rates[name])}/s`;
  const flowing = (name) => rates[name] > 0;
  return [
    ["inject", perSecond("seeds"), "new seeds", flowing("seeds")],
    ["crawldb", count(frontier), `URLs due, of ${count(total)}`, leased > 0],
    ["fetch", perSecond("fetches"), `${bytes(rates.bytes ?? 0)}/s, ${count(leased)} leased`, flowing("fetches")],
    ["parse", perSecond("parses"), "responses read", flowing("parses")],
    ["dedup", count(by_status.duplicate ?? 0), "duplicates found", flowing("index_writes")],
    ["index", perSecond("index_writes"), `writes, ${count(unsearchable)} to go`, false],
  ];
}

function stage([name, figure, note, flowsOn], lag) {
  const waiting = lag[name] ?? 0;
  return html(
    "li",
    { class: flowsOn && "flowing", "data-stage": name },
    html("h3", {}, name),
    html("strong", {}, figure),
    html("small", {}, note),
    html("span", { title: `${counted(waiting, "record")} waiting for this stage` }, badge(waiting ? "warning" : "neutral", `lag ${count(waiting)}`)),
  );
}

export function pipeline(status) {
  const { lag, lag_seconds, waiting_for, state, next_fetch_time, time } = status;
  const next = next_fetch_time > time ? `; the next is due in ${duration(next_fetch_time - time)}` : "";
  const doing = state === "idle" ? `No URL is due${next}` : lag_seconds >= 1 ? `Records wait up to ${duration(lag_seconds)}` : state === "stopped" && waiting_for;
  return html(
    "section",
    { class: "card" },
    html("div", { class: "heading" }, html("h2", {}, "Pipeline"), html("small", {}, doing)),
    html("ol", { class: "pipeline" }, stages(status).map((each) => stage(each, lag))),
    html("div", { class: "return" }, html("div", {}, html("small", {}, "links and results return to crawldb"))),
  );
}
