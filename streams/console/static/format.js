// Figures and codes as people read them.

const NONE = "–";
const figure = (value, digits) => value.toLocaleString("en", { maximumFractionDigits: digits });

export const count = (value) => (value == null ? NONE : figure(value, 0));
export const rate = (value = 0) => figure(value, value < 1 ? 2 : value < 100 ? 1 : 0);
export const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function scaled(value, units) {
  if (value == null) return NONE;
  const [size, name] = units.findLast(([size]) => value >= size) ?? units[0];
  return `${figure(value / size, value < size ? 2 : value < 10 * size ? 1 : 0)} ${name}`;
}

export const bytes = (value) =>
  scaled(
    value,
    ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [1024 ** power, name]),
  );

export const duration = (seconds) =>
  scaled(seconds, [
    [1, "s"],
    [60, "min"],
    [3600, "h"],
    [86400, "d"],
  ]);

export const clock = (time) => new Date(time * 1000).toLocaleTimeString("en-GB");

const dateAndTime = (time) =>
  `${new Date(time * 1000).toLocaleDateString("en-GB", { dateStyle: "medium" })}, ${clock(time)}`;

// The server's sentences give times in UTC, and the rest of the page in the reader's zone.
export const withLocalTimes = (text) =>
  text.replace(/(?<=(?:at|since) )\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => dateAndTime(Date.parse(time) / 1000));

export function moment(time) {
  const ahead = time - Date.now() / 1000;
  const span = duration(Math.round(Math.abs(ahead)));
  return `${ahead > 0 ? `in ${span}` : `${span} ago`} (${dateAndTime(time)})`;
}

const STATUSES = {
  fetched: ["Fetched", "good"],
  notmodified: ["Not modified", "good"],
  unfetched: ["Not fetched yet", "neutral"],
  duplicate: ["Duplicate", "other"],
  redir_perm: ["Moved for good", "other"],
  redir_temp: ["Moved for now", "other"],
  denied: ["Denied", "warning"],
  gone: ["Gone", "bad"],
};

export const statusName = (status) => STATUSES[status]?.[0] ?? status;
export const statusTone = (status) => STATUSES[status]?.[1] ?? "neutral";

const REASONS = { robots: "robots.txt", dns: "DNS", tls: "TLS", noindex: "noindex" };

export const reasonName = (reason) =>
  REASONS[reason] ?? sentence(reason.replace(/^http_/, "HTTP ").replaceAll("_", " "));

// Keeps both ends, as the end of a URL tells it from its neighbours.
export function shortened(text, most) {
  const characters = [...text];
  if (characters.length <= most) return text;
  const head = Math.floor(most / 3);
  return `${characters.slice(0, head).join("")}…${characters.slice(head + 1 - most).join("")}`;
}
