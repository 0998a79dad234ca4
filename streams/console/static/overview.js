// What the crawl is doing, at a glance.

import { Chart } from "./chart.js";
import { html, redraw } from "./dom.js";
import { bytes, count, counted, duration, moment, rate, reasonName } from "./format.js";
import { live, onStatus } from "./live.js";
import {
  address,
  card,
  empty,
  hostLink,
  loading,
  notice,
  reasonBars,
  statusBars,
  table,
  tile,
  urlLink,
} from "./parts.js";
import { pipeline } from "./pipeline.js";

const SPANS = new Map([
  ["", ["5 min", 300]],
  ["hour", ["1 h", 3600]],
]);

function tiles(status) {
  const { most_overdue: overdue, searchable_seconds: searchable } = status;
  const oldest =
    overdue &&
    html(
      "a",
      { href: address("url", { url: overdue.url }), title: overdue.url },
      `the oldest for ${duration(Math.max(0, status.time - overdue.due_since))}`,
    );
  return html(
    "div",
    { class: "tiles" },
    tile(
      "Documents",
      count(status.documents),
      status.held_deletes ? `${counted(status.held_deletes, "delete")} held` : "in the index",
    ),
    tile("Known URLs", count(status.total), `on ${counted(status.hosts, "host")}`),
    tile("Due to be fetched", count(status.frontier), oldest || "nothing is overdue"),
    tile(
      "Pages a second",
      rate(status.pages_per_second),
      status.workers.length ? `by ${counted(status.workers.length, "worker")}` : "no worker is running",
    ),
    tile(
      "Discovery to searchable",
      duration(searchable.p50),
      searchable.p95 === null ? "no document lately" : `median; 95% within ${duration(searchable.p95)}`,
    ),
  );
}

const HOST = { title: "Host", cell: (row) => hostLink(row.host) };
const RATE = { title: "Pages/s", numeric: true, cell: (row) => rate(row.pages_per_second) };
const FAILURES = [
  { title: "Mostly", cell: (row) => reasonName(row.reason) },
  { title: "Failing URLs", numeric: true, cell: (row) => count(row.failures) },
];
const WORKERS = [
  { title: "Worker", cell: (row) => row.worker },
  {
    title: "Roles and their partitions",
    cell: (row) =>
      row.roles.map((role) =>
        html("span", { class: "role" }, role, " ", html("small", {}, row.partitions[role]?.join(" "))),
      ),
  },
  RATE,
  { title: "Free disk", numeric: true, cell: (row) => bytes(row.free_disk_bytes) },
];

const listed = (columns, rows, otherwise) => (rows.length ? table(columns, rows) : empty(otherwise));

const details = (status) => [
  html(
    "div",
    { class: "columns" },
    card("URLs by status", statusBars(status.by_status)),
    card("Failures and exclusions", reasonBars(status.by_reason, "None so far.")),
    card("Links not followed", reasonBars(status.dropped, "No link has been dropped.")),
  ),
  html(
    "div",
    { class: "columns" },
    card("Busiest hosts", listed([HOST, RATE], status.busiest_hosts, "Nothing is being fetched.")),
    card("Failing hosts", listed([HOST, ...FAILURES], status.failing_hosts, "No host is failing.")),
  ),
  card("Workers", listed(WORKERS, status.workers, "No worker is running.")),
];

const subjectLink = (subject) =>
  html("span", { class: "role" }, (subject.includes("/") ? urlLink : hostLink)(subject));

// Paused hosts and URLs are links, as their views have the button that resumes them.
const problem = ({ kind, text, blocks }, paused) =>
  kind === "paused" && !paused.includes("")
    ? html("p", { class: "notice warning" }, "Fetching is paused for ", paused.map(subjectLink))
    : notice(blocks ? "bad" : "warning", text);

function rest({ state, problems, waiting_for, next_fetch_time, time }) {
  if (state === "stopped" && !problems.some(({ blocks }) => blocks))
    return notice("warning", `${waiting_for}.`);
  const next = next_fetch_time > time ? ` The next is due ${moment(next_fetch_time)}.` : "";
  return (
    state === "idle" &&
    !problems.length &&
    notice("neutral", `The crawl is up to date: no URL is due.${next}`)
  );
}

const unreadable = (error) => [
  notice("bad", error),
  empty("The figures appear here as soon as the crawl can be read."),
];

const summary = (status) => [
  rest(status),
  status.problems.map((each) => problem(each, status.paused)),
  tiles(status),
  pipeline(status),
];

export function overview(place, { span = "" }, signal) {
  const chosen = SPANS.has(span) ? span : "";
  const choices = [...SPANS].map(([key, [label]]) =>
    html("a", { href: address("", { span: key }), "aria-current": key === chosen && "true" }, label),
  );
  const chart = new Chart(SPANS.get(chosen)[1], html("span", { class: "choices" }, choices));
  const [above, below] = [html("div", { class: "stack" }), html("div", { class: "stack" })];
  place.append(above, chart.element, below);

  function draw() {
    const { status, error, samples } = live;
    redraw(above, status ? summary(status) : error ? unreadable(error) : loading());
    redraw(below, status && details(status));
    chart.element.hidden = !samples.length;
    chart.draw(samples);
  }
  addEventListener("resize", draw, { signal });
  onStatus(draw, signal);
}
