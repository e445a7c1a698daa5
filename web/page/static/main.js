// Polls the daemon, shows what it says, and says when that is no longer fresh.
import {cluster, legend, staleSeconds} from "./diagram.js";
import {h, show} from "./dom.js";
import {between, chosen, count, duration, link, mark, number} from "./parts.js";
import {redis} from "./redis.js";
import {findings, holds, incident, services} from "./sections.js";
import {table} from "./table.js";
import {drawWires} from "./wires.js";

const part = id => document.getElementById(id);

// A tab that nobody sees only keeps its title right.
const pause = () => document.hidden ? 15_000 : 1000;

let view, heard, failure, timer, asked = 0;
const story = {shown: null, version: null, notBefore: 0};

async function ask(path) {
  const response = await fetch(new URL(path, location.origin + location.pathname), {signal: AbortSignal.timeout(staleSeconds * 1000)});
  if (!response.ok) throw new Error(`HTTP ${response.status}, ${(await response.text()).slice(0, 200).trim()}`);
  return response.json();
}

async function poll() {
  clearTimeout(timer);
  const turn = ++asked;
  const answer = await ask("page/view?" + chosen()).catch(error => error);
  if (turn !== asked) return;
  timer = setTimeout(poll, pause());
  failure = answer instanceof Error ? answer : null;
  if (!failure) {
    [view, heard] = [answer, Date.now()];
    render();
    if (!document.hidden) readIncident();
  }
  renderHeader();
}

async function readIncident() {
  const began = performance.now(), version = view.history;
  if (story.version === version || began < story.notBefore) return;
  story.notBefore = Infinity;
  story.shown = await ask("page/incident").catch(error => ({error: error.message}));
  story.version = story.shown.error ? null : version;
  // A long history is dear to read, just when the daemon has most to do.
  story.notBefore = began + Math.min(10 * (performance.now() - began), 15_000);
  renderIncident();
}

function render() {
  document.querySelector("main").hidden = false;
  show(part("clusters"), view.clusters.map(c => cluster(c, view)), view.clusters.length > 0 && legend());
  renderWires();
  show(part("redis"), (view.redis ?? []).map(redis));
  show(part("findings"), findings(view));
  show(part("holds"), holds(view));
  show(part("services"), services(view));
  show(part("table"), table(view));
  part("connectors").hidden = view.clusters.length + view.table.total === 0;
  renderIncident();
  if (jump) document.querySelector(jump)?.scrollIntoView();
  jump = null;
}

function renderWires() {
  for (const canvas of document.querySelectorAll(".wires")) drawWires(canvas.parentNode, canvas);
}

function renderIncident() {
  show(part("incident"), story.shown && incident(story.shown, view.time));
}

// staleness says why the page cannot be trusted now, if it cannot.
function staleness() {
  if (!view) return failure && `The daemon does not answer (${failure.message}).`;
  if (failure) return `The daemon does not answer (${failure.message}). This is how things stood at ${new Date(heard).toLocaleTimeString("en-GB")}.`;
  if (view.stuck) return `The daemon answers, but ${view.stuck}.`;
  const late = [...view.clusters, ...view.redis ?? []].filter(c => between(c.looked_at, view.time) > staleSeconds);
  return late.length > 0 && `The daemon has not looked at ${late.map(c => c.name).join(", ")} lately.`;
}

function renderHeader() {
  const stale = staleness(), {critical, warning} = view?.severities ?? {};
  const troubles = [critical && ["critical", `${number(critical)} critical`], warning && ["warning", count(warning, "warning")]].filter(Boolean);
  const verdict = stale ? [["unsure", "Stale"]] : troubles.length ? troubles : [["ok", "No warnings"]];
  document.body.classList.toggle("stale", Boolean(stale));
  document.title = `${verdict.map(([, text]) => text).join(", ")} · cdcwatch`;
  show(part("stale"), stale && h("p", mark("warning", stale)));
  show(part("verdict"), verdict.map(([tone, text]) => h("a", {href: link({}), "data-jump": "#findings"}, mark(tone, text))));
  show(part("pulse"), view && (stale ? `Last answer ${duration((Date.now() - heard) / 1000)} ago` : [h("i"), "Live"]));
}

// jump selects what a link has asked to scroll to, which may only exist after the next answer.
let jump;
addEventListener("click", event => {
  const target = event.target.closest("a[data-jump]");
  jump = target?.dataset.jump;
  if (target?.hash === location.hash) poll();
});

function follow() {
  part("search").value = chosen().get("q") ?? "";
  poll();
}

part("search").addEventListener("input", event => {
  history.replaceState(null, "", link({q: event.target.value, from: "", open: ""}));
  poll();
});
addEventListener("hashchange", follow);
new ResizeObserver(renderWires).observe(part("clusters"));
document.addEventListener("visibilitychange", poll);
follow();
