// Draws the lines of a diagram, between its boxes as CSS has placed them.
import {show, svg} from "./dom.js";

const head = 7, corner = 8;

function curve(x1, y1, x2, y2) {
  const middle = (x1 + x2) / 2;
  return `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`;
}

// around goes sideways to x, along it, and sideways again.
function around(x1, y1, x, x2, y2) {
  const down = Math.sign(y2 - y1) * corner;
  const leave = x1 === x ? "" : `H${x + Math.sign(x1 - x) * corner}Q${x} ${y1} ${x} ${y1 + down}`;
  return `M${x1} ${y1}${leave}V${y2 - down}Q${x} ${y2} ${x + Math.sign(x2 - x) * corner} ${y2}H${x2}`;
}

// wire ends in an arrow at x, y, which points right (1) or left (-1).
function wire(kind, path, x, y, way) {
  return svg(`g.${kind}`, svg("path", {d: path}), svg("path.head", {d: `M${x} ${y}l${-way * head} -4.5v9Z`}));
}

const across = (kind, from, y, to) => wire(kind, curve(from.right, y, to.left - head, to.middle), to.left, to.middle, 1);

export function drawWires(diagram, canvas) {
  const origin = canvas.getBoundingClientRect();
  const place = element => {
    const r = element.getBoundingClientRect(), top = r.top - origin.top, left = r.left - origin.left;
    return {top, left, right: left + r.width, bottom: top + r.height, middle: top + r.height / 2};
  };
  const hosts = new Map([...diagram.querySelectorAll("[data-host]")].map(host => [host.dataset.host, place(host)]));
  const placed = list => JSON.parse(list).map(address => hosts.get(address)).filter(Boolean);
  const wires = [];
  for (const lane of diagram.querySelectorAll(".lane:has(.host)")) {
    const element = lane.querySelector(".host"), host = place(element);
    for (const name of [...lane.querySelectorAll(".name")].map(place)) {
      if (name.right < host.left) wires.push(across("leads", name, name.middle, host));
    }
    for (const [address, working] of JSON.parse(element.dataset.sources ?? "[]")) {
      if (hosts.has(address)) wires.push(replication(hosts.get(address), host, working));
    }
    for (const reader of lane.querySelectorAll(".reader")) {
      const box = place(reader), beside = box.left > host.right;
      if (element.dataset.host) wires.push(stream(`reads.${reader.dataset.tone}`, host, box, beside));
      if (beside) wires.push(placed(reader.dataset.candidates).map(other => across("perhaps", other, other.middle, box)));
      wires.push(placed(reader.dataset.bound).map(other => belongs(box, other, beside)));
    }
  }
  show(canvas, wires);
}

function replication(source, host, working) {
  const y = host.top + 17, below = source.left < host.left && source.bottom < y;
  const x = below ? source.left + 13 : Math.min(source.left, host.left) - 20;
  const path = below ? around(x, source.bottom, x, host.left - head, y) : around(source.left, source.bottom - 14, x, host.left - head, y);
  return [
    wire(working ? "replication" : "replication.broken", path, host.left, y, 1),
    !working && svg("g.cross", svg("path", {d: `M${x - 5} ${y + (source.top < y ? -25 : 15)}l10 10m0 -10l-10 10`})),
  ];
}

function stream(kind, host, box, beside) {
  if (beside) return across(kind, host, host.middle, box);
  const x = box.left - 20;
  return wire(kind, around(x, host.bottom, x, box.left - head, box.middle), box.left, box.middle, 1);
}

function belongs(box, host, beside) {
  const way = Math.sign(host.middle - box.middle), y = host.middle - way * 16, x = host.right + head;
  const path = beside ? curve(box.left, box.middle + way * 13, x, y) : around(box.right, box.middle, host.right + 19, x, y);
  return wire("belongs", path, host.right, y, -1);
}
