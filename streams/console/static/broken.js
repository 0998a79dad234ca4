// Links that lead nowhere, with the pages that hold them.

import { html } from "./dom.js";
import { counted, reasonName } from "./format.js";
import { address, badge, card, empty, foreign, load, lookUp, table, urlLink } from "./parts.js";
import { ask } from "./server.js";

const [FIRST_LINKS, MOST_LINKS] = [25, 200];

const referrer = ({ url, anchor, via }) =>
  html(
    "div",
    {},
    urlLink(url),
    " ",
    html("small", {}, anchor && ["“", foreign(anchor), "”"], via && [" through ", urlLink(via)]),
  );

function referrers({ url, referrers: shown, more_referrers }) {
  if (!shown.length) return html("small", {}, "No page: it is a seed, or its links are gone");
  return [
    shown.map(referrer),
    more_referrers && html("a", { href: address("url", { url }) }, html("small", {}, "and more")),
  ];
}

const COLUMNS = [
  { title: "Broken URL", cell: (link) => urlLink(link.url) },
  {
    title: "Problem",
    cell: (link) => html("span", { title: link.detail }, badge("bad", reasonName(link.reason))),
  },
  { title: "Linked from", cell: referrers },
];

export function brokenView(place, { host = "" }, signal) {
  const results = html("div");
  place.append(
    lookUp("broken", "host", host, "Only those on one host, such as example.org", "Show"),
    results,
  );

  async function report(limit) {
    const links = await ask("broken-links", { host, limit }, signal);
    if (!links.length) return empty(`No broken link has been found${host && ` on ${host}`}.`);
    if (links.length < limit) return card(counted(links.length, "broken URL"), table(COLUMNS, links));
    const more =
      limit < MOST_LINKS
        ? html("button", { onclick: () => show(MOST_LINKS) }, "Show more")
        : html(
            "small",
            {},
            "Name a host to see others, or print them all with ",
            html("code", {}, "streamcrawl broken-links"),
            ".",
          );
    return card(`The first ${limit} broken URLs`, table(COLUMNS, links), more);
  }
  const show = (limit) => load(results, () => report(limit), signal);
  show(FIRST_LINKS);
}
