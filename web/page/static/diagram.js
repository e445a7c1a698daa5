// Draws the clusters. CSS places the boxes: a row for each host, with its names and its connectors.
import {h, svg} from "./dom.js";
import {between, chosen, count, duration, icon, link, mark, toTable} from "./parts.js";

// A cluster is looked at every 4 s or more often.
export const staleSeconds = 10;

// With more clusters than this, those that are well are folded up.
const unfolded = 4;

export function cluster(c, view) {
  const groups = (view.groups ?? []).filter(g => g.cluster === c.name);
  // A dead master stays on top, above those that followed it.
  const rank = host => host.role === "master" ? Infinity : c.hosts.filter(other => other.sources?.some(s => s.address === host.address)).length;
  const hosts = [...c.hosts].sort((a, b) => rank(b) - rank(a));
  const names = [["master name", c.master_name], ["replica name", c.replica_name]].filter(([, name]) => name);
  const known = address => hosts.some(host => host.address === address);
  const strayNames = names.filter(([, name]) => !hosts.some(host => host.names?.includes(name)));
  const strays = groups.filter(g => !known(g.host));
  const age = between(c.looked_at, view.time);
  const total = groups.reduce((sum, g) => sum + g.count, 0);
  const own = (view.findings ?? []).map(pile => pile.shown[0]).filter(f => f.cluster === c.name && !f.connector && f.severity !== "info");
  const foldable = view.clusters.length > unfolded && !c.troubled, opened = chosen().get("cluster") === c.name;
  return h(`section.cluster${age > staleSeconds ? ".old" : ""}`,
    h("div.heading", h("h2", c.name),
      age > staleSeconds && mark("warning", `last looked at ${duration(age)} ago`),
      own.length ? own.map(f => mark(f.severity, f.code)) : !c.master && mark("unsure", "no master"),
      view.holds?.some(hold => hold.name === "" || hold.name === c.name) && mark("idle", "held"),
      foldable && mark("ok", `master ${c.master}`),
      h("span.note", `${count(hosts.length, "host")}, ${count(total, "connector")}`),
      foldable && h("a", {href: link({cluster: opened ? "" : c.name}), "aria-expanded": opened}, opened ? "Hide" : "Show")),
    (!foldable || opened) && h("div.diagram",
      svg("svg.wires", {"aria-hidden": true}),
      h("div.lane.captions", h("span", "Names"), h("span", "Hosts"), h("span", "Connectors")),
      hosts.map(host => lane(names.filter(([, name]) => host.names?.includes(name)), hostBox(host), groups.filter(g => g.host === host.address))),
      strayNames.length + strays.length > 0 && lane(strayNames, h("div.host.nowhere", "No known host"), strays)));
}

function lane(names, host, groups) {
  return h("div.lane",
    h("div.names", names.map(([kind, name]) => h("div.name", h("small", kind), h("code", name)))),
    host,
    h("div.readers", groups.map(readers)));
}

function hostBox(host) {
  const sources = host.sources ?? [];
  const tone = !host.reachable || host.role === "stale" ? "critical" : host.problem ? "warning" : "";
  return h(`div.host.${host.role}${tone && ".ailing." + tone}`, {
      "data-host": host.address,
      "data-sources": JSON.stringify(sources.map(s => [s.address, s.working])),
    },
    h("div.title", h("span.role", host.reachable ? host.role : "down"), h("code", host.address)),
    sources.map(s => h("small", s.working ? `follows ${s.address}, lag ${duration(s.lag_seconds)}` : `no longer follows ${s.address}`)),
    host.version && h("small", `version ${host.version}`),
    tone && mark(tone, host.problem || "does not answer"));
}

// readers shows a few connectors one by one, and more as a stack.
function readers(g) {
  const box = (kind, target, title, sample) => h(`a.reader.${g.tone}${kind}`, {
      ...toTable(target), "data-tone": g.tone, "data-bound": JSON.stringify(g.bound ?? []), "data-candidates": JSON.stringify(g.candidates ?? []),
    },
    h("span.title", icon(g.tone), h("b", title), h("span.label", g.label)),
    sample && h("small.sample", sample),
    g.candidates && h("small", `perhaps on ${g.candidates.join(" or ")}`),
    g.bound && h("small.bound", `its name leads to ${g.bound.join(", ")}`));
  if (g.count > g.shown.length) return box(".stack", {group: g.key}, count(g.count, "connector"), g.shown.map(c => c.name).join(", ") + ", …");
  return g.shown.map(c => box("", {open: c.id}, c.name, c.id.startsWith("/") && "not run by Connect"));
}

export function legend() {
  const key = (kind, text) => h("span", h(`i.${kind}`), text);
  return h("p.legend", key("leads", "name"), key("replication", "replication"), key("reads", "binlog stream"), key("belongs", "where a move would take it"));
}
