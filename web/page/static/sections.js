// The findings, the holds, the other services and the last incident.
import {h} from "./dom.js";
import {between, chosen, count, duration, finding, heading, icon, link, mark, nextStep, number} from "./parts.js";

export function findings(view) {
  const piles = view.findings ?? [];
  return [heading("Findings"), piles.length ? piles.map(p => pile(p, view.time)) : h("p.empty", mark("ok", "None are open."))];
}

function pile(p, now) {
  const spread = chosen().get("findings") === p.key, rest = p.count - p.shown.length, {code} = p.shown[0];
  return [
    p.shown.map((f, i) => finding(f.next_step === p.shown[i - 1]?.next_step ? {...f, next_step: ""} : f, now)),
    spread ? h("p.more", rest > 0 && `cdcwatch status lists the other ${number(rest)}. `, h("a", {href: link({findings: ""})}, "Show fewer"))
      : rest > 0 && h("p.more", h("a", {href: link({findings: p.key})}, `Show ${number(rest)} more with ${code}`)),
  ];
}

export function holds(view) {
  return view.holds && [heading("Holds"), view.holds.map(hold => h("article.finding.idle",
    h("div.title", mark("idle", "held"), h("span.subject", hold.subject), h("span.note", `${duration(between(view.time, hold.until))} left`)),
    h("p", `${hold.by}: ${hold.reason}`, hold.silence && " (chat and pagers silenced)", hold.no_fences && " (no fences)"),
    nextStep(hold.release, "To end it")))];
}

export function services(view) {
  const line = (tone, name, text) => h("li", icon(tone), h("b", name), h("span", text));
  const lines = [
    ...(view.kafka ?? []).map(k => k.swept
      ? line("info", `Kafka of ${k.connect}`, `${count(k.topics, "topic")}, ${count(k.partitions, "partition")}, read ${duration(between(k.swept, view.time))} ago`)
      : line("unsure", `Kafka of ${k.connect}`, "not read yet")),
    ...(view.receivers ?? []).map(r => line(r.problem ? "warning" : "ok", `Receiver ${r.name}`,
      [r.type, `${number(r.sent)} sent`, r.queued && `${number(r.queued)} waiting`, r.dropped && `${number(r.dropped)} dropped`, r.problem].filter(Boolean).join(", "))),
    ...(view.daemons ?? []).map(d => line(d.up ? "ok" : "warning", `Daemon ${d.name}`, d.does)),
  ];
  return lines.length > 0 && [heading(view.daemons ? "Kafka, receivers and daemons" : "Kafka and receivers"), h("ul.services", lines)];
}

export function incident({entries, cut, error}, now) {
  if (!entries) return [heading("Last incident"), h("p.empty", error ? mark("warning", `The history cannot be read: ${error}`) : "The history holds none.")];
  const began = new Date(entries[0].time);
  const day = began.toLocaleDateString(undefined, {dateStyle: "medium"});
  const zone = new Intl.DateTimeFormat(undefined, {timeZoneName: "short"}).formatToParts(began).find(part => part.type === "timeZoneName").value;
  return [
    heading("Last incident", `${day} (${zone})${cut ? "" : `, began ${duration(between(began, now))} ago`}`),
    cut && h("p.more", "It began earlier: cdcwatch history has the rest."),
    h("div.scroller", {tabindex: 0}, h("ol.timeline", entries.map(entry))),
  ];
}

function entry(e) {
  const tone = {resolved: "ok", action: "moving"}[e.status] ?? e.severity ?? "info";
  const time = new Date(e.time).toLocaleTimeString("en-GB", {hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 1});
  return h(`li.${e.status}`, h("time", {datetime: e.time}, time), icon(tone),
    h("div",
      h("div.title", h("code", e.code), e.status === "resolved" && h("span.label.ok", "resolved"), h("span.subject", e.subject),
        e.others && h("span.others", `and ${number(e.others)} more within ${duration(Math.max(1, between(e.time, e.until)))}`)),
      e.status !== "resolved" && h("p", e.summary)));
}
