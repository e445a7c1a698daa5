// Small pieces that several sections use.
import {h, svg} from "./dom.js";

const circle = "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13Z";

// Each tone has a shape of its own, so that none depends on its colour.
const symbols = {
  ok: circle + "M5.2 8.2l2 2l3.6-4.2",
  warning: "M8 1.8L15 14H1ZM8 6.4v3.2M8 11.8v.1",
  critical: "M4.7 0h6.6L16 4.7v6.6L11.3 16H4.7L0 11.3V4.7ZM5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4",
  info: circle + "M8 7.5v3.7M8 5v.1",
  moving: "M3 3.5L7.5 8L3 12.5M8.5 3.5L13 8l-4.5 4.5",
  unsure: circle + "M6.2 6.4a1.8 1.8 0 1 1 2.6 1.6c-.6.3-.8.6-.8 1.2M8 11.4v.1",
  idle: circle + "M6.4 5.7v4.6M9.6 5.7v4.6",
};

export const icon = tone => svg(`svg.icon.${tone}`, {viewBox: "0 0 16 16", role: "img", "aria-label": tone}, svg("path", {d: symbols[tone]}));

export const mark = (tone, text) => h(`span.mark.${tone}`, icon(tone), h("span", text));

export const number = n => n.toLocaleString("en");

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  seconds = Math.max(0, Math.round(seconds));
  if (seconds < 90) return `${seconds} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

// Both times are the daemon's, so the browser's clock may be wrong.
export const between = (from, to) => (new Date(to) - new Date(from)) / 1000;

// What the reader has chosen lives in the address, so that it can be sent to a colleague.
export const chosen = () => new URLSearchParams(location.hash.slice(1));

export function link(changes) {
  const next = chosen();
  for (const [key, value] of Object.entries(changes)) value ? next.set(key, value) : next.delete(key);
  // An empty fragment would scroll to the top.
  return "#" + (next.toString() || "from=0");
}

// toTable is the attributes of a link to some rows of the table.
export const toTable = changes => ({href: link({q: "", group: "", from: "", open: "", ...changes}), "data-jump": changes.open ? "tr.open" : "#connectors"});

export const heading = (title, note) => h("div.heading", h("h2", title), note && h("span.note", note));

export const nextStep = (text, title = "Next") => text && h("p.next", h("b", title), h("span", text));

export function finding(f, now) {
  return h(`article.finding.${f.severity}`,
    h("div.title", mark(f.severity, f.severity), h("code", f.code),
      f.connector ? h("a.subject", toTable({open: f.connector}), f.subject) : h("span.subject", f.subject),
      f.since && h("span.note", `for ${duration(between(f.since, now))}`)),
    h("p", f.summary),
    nextStep(f.next_step));
}
