// Pieces that several views use.

import { html, redraw, svg } from "./dom.js";
import { count, reasonName, sentence, statusName, statusTone, withLocalTimes } from "./format.js";
import { live } from "./live.js";
import { repeat } from "./server.js";

export function address(view, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${view}${given.size ? `?${given}` : ""}`;
}

// Keeps right-to-left text and its control characters from reordering what stands around it.
export const foreign = (...text) => html("bdi", {}, text);

export const urlLink = (url) => html("a", { href: address("url", { url }), class: "url" }, url);
export const hostLink = (host) => html("a", { href: address("host", { host }), class: "url" }, host);

export const outsideLink = (url, text) =>
  /^https?:\/\//.test(url) && html("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, text);

export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);
export const empty = (text) => html("p", { class: "empty" }, text);

// A cluster's workers give the answers, so one that is missing means a long wait.
export function loading() {
  const missing = live.status?.problems.find(({ kind }) => kind === "no_worker");
  return html("p", { class: "empty loading" }, "Loading… ", missing && message(missing.text));
}

// The server's messages put commands between backquotes.
export const message = (text) =>
  withLocalTimes(/^[a-z]+ /.test(text) ? sentence(text) : text)
    .split(/`([^`]+)`/)
    .map((part, position) => (position % 2 ? html("code", {}, part) : part));

export const notice = (tone, text) =>
  html("p", { class: `notice ${tone}`, role: tone === "bad" && "alert" }, message(text));

export const card = (title, ...content) =>
  html("section", { class: "card" }, title && html("h2", {}, title), content);

export const tile = (name, value, note) =>
  html(
    "div",
    { class: "card tile" },
    html("h2", {}, name),
    html("strong", {}, value),
    html("small", {}, note),
  );

export const facts = (pairs) =>
  html(
    "dl",
    {},
    pairs
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
  );

// A column has a `title` and a `cell` function, and may be `numeric` or have an `order`.
export function table(columns, rows) {
  const kind = (column) => column.numeric && "numeric";
  const head = columns.map((column) =>
    html("th", { scope: "col", class: kind(column), "aria-sort": column.order }, column.title),
  );
  const body = rows.map((row) =>
    html(
      "tr",
      {},
      columns.map((column) => html("td", { class: kind(column) }, column.cell(row))),
    ),
  );
  return html(
    "div",
    { class: "scrolls" },
    html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body)),
  );
}

function bars(counts, name, tone) {
  const rows = Object.entries(counts).sort(([, a], [, b]) => b - a);
  const bar = (code, value) =>
    svg(
      "svg",
      { "aria-hidden": "true", class: tone(code) },
      svg("rect", { width: `${Math.max(1, (100 * value) / rows[0][1])}%`, height: "100%", rx: 3 }),
    );
  return html(
    "div",
    { class: "bars" },
    rows.map(([code, value]) => [
      html("span", { title: code }, name(code)),
      bar(code, value),
      html("b", {}, count(value)),
    ]),
  );
}

const hasAny = (counts) => Object.keys(counts).length > 0;

export const statusBars = (counts) =>
  hasAny(counts) ? bars(counts, statusName, statusTone) : empty("No URL is known yet.");

export const reasonBars = (counts, otherwise) =>
  hasAny(counts) ? bars(counts, reasonName, () => "neutral") : empty(otherwise);

// Goes to `view` with what was typed as the parameter `name`.
export function lookUp(view, name, value, label, verb) {
  const input = html("input", {
    type: "search",
    name,
    value,
    maxlength: 4000,
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
  });
  function onsubmit(event) {
    event.preventDefault();
    const wanted = address(view, { [name]: input.value.trim() });
    if (location.hash === wanted) dispatchEvent(new Event("hashchange"));
    else location.hash = wanted;
  }
  return html(
    "form",
    { class: "look-up", role: "search", onsubmit },
    input,
    html("button", { class: "primary" }, verb),
  );
}

// Fills `place` with what `content` gives, or with the reason why it could not.
export async function load(place, content, signal) {
  if (!place.firstChild) place.append(loading());
  const shown = await content().catch((error) => notice("bad", error.message));
  if (!signal.aborted) redraw(place, shown);
}

export const follow = (place, content, signal) => repeat(() => load(place, content, signal), 3, signal);
