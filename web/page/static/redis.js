// A table for each Redis name: where its subscriptions live, and who serves its reads.
import {h} from "./dom.js";
import {heading, mark, number} from "./parts.js";

const columns = ["Node", "State", "Reads", "Subscriptions", "Subscribers"];

export function redis(r) {
  return h("section.redis",
    heading(r.name, [`Redis, by ${r.kind}`, r.read_from && `read_from ${r.read_from}`, r.mode].filter(Boolean).join(", ")),
    h("table", h("thead", h("tr", columns.map(name => h("th", {scope: "col"}, name)))), h("tbody", r.nodes.map(row))));
}

function row(n) {
  const lines = (items, more, line) => items && [items.map(item => h("div", line(item))), more && h("small", `and ${number(more)} more`)];
  const cells = [
    [h("code", n.address), h("small", [n.role, n.version].filter(Boolean).join(", "))],
    [delivery(n), n.problem && h("small", n.problem)],
    n.read_share != null && `${Math.round(100 * n.read_share)}% of reads`,
    lines(n.subscriptions, n.more_subscriptions, s => [s.name && h("code", s.name), h("span.note", ` ${s.kind.replace("_", " ")} × ${number(s.count)}`)]),
    lines(n.clients, n.more_clients, c => [c.name ? h("code", c.name) : "unnamed", h("span.note", ` as ${c.user} × ${number(c.count)}`)]),
  ];
  return h("tr", cells.map((cell, i) => h("td", {"data-column": columns[i]}, cell || "–")));
}

function delivery(n) {
  if (!n.reachable) return mark("warning", "no answer");
  if (n.role === "stale") return mark(n.subscribers ? "critical" : "warning", "gets no messages");
  return n.role === "unknown" ? mark("unsure", "not known") : mark("ok", "gets messages");
}
