// The table of hosts. The crawl keeps three rankings; other columns sort the rows of the nearest one.

import { html } from "./dom.js";
import { count, counted, duration, rate, reasonName } from "./format.js";
import { address, badge, card, empty, hostLink, load, table } from "./parts.js";
import { ask, repeat } from "./server.js";

const LIMIT = 200;
const RANKINGS = { size: "largest", busiest: "busiest", failing: "most failing" };

export function hostState(row) {
  const wait = (row.next_request_time ?? 0) - Date.now() / 1000;
  if (row.paused) return badge("warning", "Paused");
  if (row.frontier && wait > Math.max(2, row.delay))
    return badge("warning", `Left alone for ${duration(wait)}`);
  if (row.frontier) return row.pages_per_second ? badge("good", "Fetching") : badge("neutral", "Waiting");
  return badge("neutral", "Nothing due");
}

const COLUMNS = [
  { key: "host", title: "Host", cell: (row) => hostLink(row.host) },
  { title: "State", cell: hostState },
  { key: "total", title: "URLs", numeric: true, cell: (row) => count(row.total) },
  { key: "documents", title: "Documents", numeric: true, cell: (row) => count(row.documents) },
  { key: "frontier", title: "Due", numeric: true, cell: (row) => count(row.frontier) },
  {
    key: "pages_per_second",
    ranking: "busiest",
    title: "Pages/s",
    numeric: true,
    cell: (row) => rate(row.pages_per_second),
  },
  { key: "delay", title: "Delay", numeric: true, cell: (row) => duration(row.delay) },
  {
    key: "failures",
    ranking: "failing",
    title: "Failing",
    numeric: true,
    cell: (row) => count(row.failures),
  },
  { title: "Commonest failure", cell: (row) => reasonName(row.failure_reason) },
];

async function hostsTable({ sort, reversed, containing }, sortBy, signal) {
  const sorted = COLUMNS.find(({ key }) => key && key === sort) ?? COLUMNS[2];
  const ranking = sorted.ranking ?? "size";
  const rows = await ask("hosts", { sort: ranking, limit: LIMIT, containing }, signal);
  const kind = ranking === "failing" ? "failing host" : "host";
  if (!rows.length)
    return empty(containing ? `No ${kind} has “${containing}” in its name.` : `The crawl has no ${kind}.`);

  const descends = Boolean(sorted.numeric) !== Boolean(reversed);
  const compare = (a, b) => (sorted.numeric ? a - b : a.localeCompare(b, "en", { numeric: true }));
  rows.sort((a, b) => compare(a[sorted.key], b[sorted.key]) * (descends ? -1 : 1));
  const sortable = (column) => ({
    ...column,
    order: column === sorted && (descends ? "descending" : "ascending"),
    title: html(
      "button",
      { onclick: () => sortBy(column.key, column === sorted && !reversed) },
      column.title,
    ),
  });
  const extent =
    rows.length < LIMIT
      ? counted(rows.length, kind)
      : `These are the ${LIMIT} ${RANKINGS[ranking]} hosts. Filter by name to find others.`;
  return card(
    "",
    table(
      COLUMNS.map((column) => (column.key ? sortable(column) : column)),
      rows,
    ),
    html("small", {}, extent),
  );
}

export function hostsView(place, { sort, reversed, containing = "" }, signal) {
  const wanted = { sort, reversed, containing };
  const results = html("div");
  let asking = new AbortController();

  function refresh() {
    asking.abort();
    asking = new AbortController();
    const either = AbortSignal.any([signal, asking.signal]);
    return load(results, () => hostsTable(wanted, sortBy, either), either);
  }
  // The address follows without a new view, so the focus stays where it is.
  function change(changes) {
    history.replaceState(null, "", address("hosts", Object.assign(wanted, changes)));
    refresh();
  }
  const sortBy = (key, isReversed) => change({ sort: key, reversed: isReversed && "1" });
  const oninput = (event) => change({ containing: event.target.value.trim() });
  const label = "Filter hosts by name";
  place.append(
    html(
      "div",
      { class: "look-up" },
      html("input", { type: "search", value: containing, placeholder: label, "aria-label": label, oninput }),
    ),
    results,
  );
  repeat(refresh, 2, signal);
}
