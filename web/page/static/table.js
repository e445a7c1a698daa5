// The table of connectors. The daemon filters and pages it.
import {h} from "./dom.js";
import {between, chosen, count, duration, finding, link, mark, nextStep, number} from "./parts.js";

const columns = ["Connector", "State", "Reads", "Lag", "Policy", "A move now"];
const outcomes = {pass: "ok", waived: "info", wait: "idle", unknown: "unsure", refuse: "warning"};

export function table({table: t, time}) {
  const turn = (text, from) => from >= 0 && from < t.selected && h("a.button", {href: link({from, open: ""})}, text);
  const rows = t.rows ?? [];
  return [
    rows.length > 0 && h("table", h("thead", h("tr", columns.map(name => h("th", {scope: "col"}, name)))), h("tbody", rows.map(c => row(c, time)))),
    h("p.pager",
      h("span", t.selected > t.size && `${number(t.from + 1)} to ${number(t.from + rows.length)} of `, count(t.selected, "connector"),
        t.selected < t.total && `, selected from ${number(t.total)}`),
      (chosen().has("group") || chosen().has("q")) && h("a.button", {href: link({group: "", q: "", from: ""})}, "Show all"),
      turn("Previous", t.from - t.size), turn("Next", t.from + t.size)),
  ];
}

function row(c, now) {
  const open = chosen().get("open") === c.id;
  const cells = [
    [h("a", {href: link({open: open ? "" : c.id}), "aria-expanded": open}, c.name), h("small", c.cluster || "no cluster")],
    mark(c.tone, c.label),
    c.attached ? [h("code", c.attached), h("small", c.attached_role)] : c.candidates && `perhaps ${c.candidates.join(" or ")}`,
    c.lag && lag(c.lag, now),
    [c.policy, h("small", c.mode)],
    safety(c),
  ];
  return [
    h(open ? "tr.open" : "tr", cells.map((cell, i) => h("td", {"data-column": columns[i]}, cell || "–"))),
    open && h("tr.details", h("td", {colspan: columns.length}, details(c, now))),
  ];
}

function lag({seconds, transactions, as_of}, now) {
  const figures = [seconds != null && duration(seconds), transactions != null && `${number(transactions)} txn`].filter(Boolean);
  return [figures.join(", ") || "unknown", h("small", `${duration(between(as_of, now))} ago`)];
}

function safety({safety, restraint}) {
  if (!safety) return null;
  return [
    mark(outcomes[safety.outcome], safety.gate ? `${safety.outcome}: ${safety.gate}` : "safe"),
    restraint && h("small", `kept back by a ${restraint.gate}`),
  ];
}

function details(c, now) {
  const last = c.last_move;
  const facts = [
    ["Connect says", !c.id.startsWith("/") && c.state], ["Dials", c.dials], ["Which leads to", c.landing?.join(", ")], ["Host known by", c.evidence], ["Offset", c.offset],
    ["Last move", last && `${duration(between(last.time, now))} ago, ${last.ok ? "done" : "failed"}: ${last.summary}`],
  ].filter(([, value]) => value);
  const verdicts = [c.restraint ?? [], c.gates ?? []].flat();
  return [
    h("dl", facts.map(([name, value]) => [h("dt", name), h("dd", value)])),
    verdicts.filter(v => v.outcome !== "pass").map(v => h("div.gate", mark(outcomes[v.outcome], `${v.outcome}: ${v.gate}`), h("p", v.evidence), nextStep(v.next_step))),
    h("p.passed", verdicts.filter(v => v.outcome === "pass").map(v => mark("ok", v.gate))),
    (c.findings ?? []).map(f => finding(f, now)),
  ];
}
