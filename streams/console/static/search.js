// Searching the index.

import { html } from "./dom.js";
import { counted } from "./format.js";
import { address, card, empty, foreign, load, lookUp, outsideLink } from "./parts.js";
import { ask } from "./server.js";

const [FIRST_HITS, MOST_HITS] = [20, 200];

// The offsets count characters, and a string's own indexes count UTF-16 units.
function highlighted(text, ranges) {
  const characters = [...text];
  const bounds = [0, ...ranges.flat()];
  return bounds.map((start, position) => {
    const part = characters.slice(start, bounds[position + 1]).join("");
    return position % 2 ? html("mark", {}, part) : part;
  });
}

const hit = ({ url, title, snippet, title_highlights, snippet_highlights }) =>
  html(
    "li",
    {},
    html(
      "h3",
      {},
      html(
        "a",
        { href: address("url", { url }) },
        title ? foreign(highlighted(title, title_highlights)) : "(no title)",
      ),
    ),
    html("small", { class: "url" }, outsideLink(url, `${url} ↗`) || url),
    html("p", {}, foreign(highlighted(snippet, snippet_highlights))),
  );

export function searchView(place, { q = "" }, signal) {
  const results = html("div");
  place.append(lookUp("search", "q", q, "Search the crawled pages", "Search"), results);

  async function hits(limit) {
    const found = await ask("search", { q, limit }, signal);
    if (!found.length) {
      const hint = html("a", { href: address("url") }, "Ask why a page is missing.");
      return empty(["No page has all of these words. ", hint]);
    }
    const isAll = found.length < limit;
    const more =
      !isAll && limit < MOST_HITS && html("button", { onclick: () => show(MOST_HITS) }, "Show more");
    return card(
      isAll ? counted(found.length, "hit") : `The best ${limit} hits`,
      html("ol", { class: "hits" }, found.map(hit)),
      more,
    );
  }
  const show = (limit) => load(results, () => hits(limit), signal);

  if (q) show(FIRST_HITS);
  else
    results.append(
      empty("A hit has every word in its title, its text or the links to it. Put a phrase in quotes."),
    );
}
