// A drawing of one URL between the pages that link to it and those that it links to.

import { html, svg } from "./dom.js";
import { count, shortened } from "./format.js";
import { address } from "./parts.js";

const MOST_DRAWN = 8;
const [WIDTH, BOX_WIDTH, BOX_HEIGHT, PITCH, HEAD] = [1160, 310, 42, 50, 26];
const [CENTRE, RIGHT] = [(WIDTH - BOX_WIDTH) / 2, WIDTH - BOX_WIDTH];
const NAME_LENGTH = 42;

const parts = (url) => url.match(/^(\w+:\/\/)([^/]*)(.*)$/).slice(1);

// Only the path, for a URL of the same site.
function nameOf(url, beside) {
  const [[scheme, host, path], [ownScheme, ownHost]] = [parts(url), parts(beside)];
  if (host !== ownHost) return host + path;
  return scheme === ownScheme ? path : url;
}

// The inner drawing clips what wide characters would push over the edge.
const box = (x, y, name, note) => [
  svg("rect", { x, y, width: BOX_WIDTH, height: BOX_HEIGHT, rx: 7 }),
  svg(
    "svg",
    { x: x + 10, y, width: BOX_WIDTH - 16, height: BOX_HEIGHT },
    svg("text", { y: 18, class: "name" }, shortened(name, NAME_LENGTH)),
    svg("text", { y: 34 }, shortened(note, NAME_LENGTH + 4)),
  ),
];

function arrow(x1, y1, x2, y2) {
  const bend = (x1 + x2) / 2;
  return svg("path", {
    d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2 - 7} ${y2}`,
    "marker-end": "url(#tip)",
  });
}

// Each link has a `url` and a `note`. The counts include those that are not given.
export function linkDrawing(url, tone, incoming, incomingCount, outgoing, outgoingCount) {
  const rows = Math.min(MOST_DRAWN, Math.max(1, incoming.length, outgoing.length));
  const middle = HEAD + (rows * PITCH - (PITCH - BOX_HEIGHT)) / 2;
  const isCut = Math.max(incomingCount, outgoingCount) > MOST_DRAWN;

  function side(links, total, x, title, connect) {
    const drawn = links.slice(0, MOST_DRAWN);
    const nodes = drawn.map((link, position) => {
      const y = middle + (position - (drawn.length - 1) / 2) * PITCH;
      const label = svg("title", {}, `${link.url}\n${link.note}`);
      const shape = box(x, y - BOX_HEIGHT / 2, nameOf(link.url, url), link.note);
      return [connect(y), svg("a", { href: address("url", { url: link.url }) }, label, shape)];
    });
    const caption = (y, text) => svg("text", { x: x + BOX_WIDTH / 2, y, "text-anchor": "middle" }, text);
    return [
      caption(14, `${title} (${count(total)})`),
      drawn.length ? nodes : caption(middle + 4, "none"),
      total > drawn.length && caption(HEAD + rows * PITCH + 10, `and ${count(total - drawn.length)} more`),
    ];
  }

  const tip = svg(
    "marker",
    { id: "tip", markerWidth: 7, markerHeight: 8, refY: 4, orient: "auto" },
    svg("path", { d: "M0 0L7 4L0 8z" }),
  );
  const [, host, path] = parts(url);
  const drawing = svg(
    "svg",
    {
      viewBox: `-2 0 ${WIDTH + 4} ${HEAD + rows * PITCH + (isCut ? 16 : 0)}`,
      role: "group",
      "aria-label": "Links to and from this URL",
    },
    tip,
    svg(
      "g",
      { class: "incoming" },
      side(incoming, incomingCount, 0, "Linked from", (y) => arrow(BOX_WIDTH, y, CENTRE - 1, middle)),
    ),
    svg("g", { class: `centre ${tone}` }, box(CENTRE, middle - BOX_HEIGHT / 2, path, host)),
    svg(
      "g",
      { class: "outgoing" },
      side(outgoing, outgoingCount, RIGHT, "Leads to", (y) => arrow(CENTRE + BOX_WIDTH, middle, RIGHT, y)),
    ),
  );
  return html("div", { class: "links scrolls" }, drawing);
}
