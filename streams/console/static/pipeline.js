// The stages in the order that a page passes them, each with its rate and the records that wait for it.

import { html } from "./dom.js";
import { bytes, count, duration, rate } from "./format.js";
import { badge } from "./parts.js";

const SLOW_SECONDS = 5;

function stages({ rates, frontier, leased, by_status, unsearchable, total }) {
  const perSecond = (name) => `${rate(rates[name])}/s`;
  const flowing = (name) => rates[name] > 0;
  return [
    ["inject", perSecond("seeds"), "new seeds", flowing("seeds")],
    ["crawldb", count(frontier), `URLs due, of ${count(total)}`, leased > 0],
    ["fetch", perSecond("fetches"), `${bytes(rates.bytes ?? 0)}/s`, flowing("fetches")],
    ["parse", perSecond("parses"), "responses read", flowing("parses")],
    ["dedup", count(by_status.duplicate ?? 0), "duplicates found", flowing("index_writes")],
    ["index", perSecond("index_writes"), `writes, ${count(unsearchable)} to go`, false],
  ];
}

function stage([name, figure, note, flowsOn], { lag, lag_seconds, state }) {
  const waiting = lag[name] ?? 0;
  // A working crawl always has some lag.
  const isHeldUp = lag_seconds >= SLOW_SECONDS || state === "stuck" || state === "stopped";
  return html(
    "li",
    { class: flowsOn && "flowing", "data-stage": name },
    html("h3", {}, name),
    html("strong", {}, figure),
    html("small", {}, note),
    html("span", {}, badge(waiting && isHeldUp ? "warning" : "neutral", `lag ${count(waiting)}`)),
  );
}

export function pipeline(status) {
  const delay = status.lag_seconds >= 1 && `, now for up to ${duration(status.lag_seconds)}`;
  return html(
    "section",
    { class: "card" },
    html(
      "div",
      { class: "heading" },
      html("h2", {}, "Pipeline"),
      html("small", {}, "Lag counts the records that wait for a stage", delay),
    ),
    html(
      "ol",
      { class: "pipeline" },
      stages(status).map((each) => stage(each, status)),
    ),
    html(
      "div",
      { class: "return" },
      html("div", {}, html("small", {}, "links and results return to crawldb")),
    ),
  );
}
