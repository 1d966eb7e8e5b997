"use strict";
// Only one page of the grid is in the document, so the run's size does not matter.
// Text from the run goes in as textContent, never as markup.
const PAGE = 40, COLUMNS = 4;
const $ = (id) => document.getElementById(id);
let items = [], shown = [], stamp, at = 0, drawn = -1, saving = Promise.resolve();
const undoable = [];

const isRejected = (item) => (item.accept === null ? item.rejected : !item.accept);
const FILTERS = {
  "": () => true,
  open: (item) => item.accept === null,
  reviewed: (item) => item.accept !== null,
  accepted: (item) => !isRejected(item),
  rejected: isRejected,
};

async function request(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function shape(name, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  return node;
}

function picture(item) {
  const [width, height] = item.size;
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}` });
  svg.append(shape("image", { href: `image/${item.id}`, width, height }));
  item.marks ??= request(`labels/${item.id}`);
  item.marks.then((marks) => svg.append(...marks.map((mark) => shape("path", mark))));
  return svg;
}

function figure(content, caption) {
  const node = document.createElement("figure");
  node.append(content, Object.assign(document.createElement("figcaption"), { textContent: caption }));
  return node;
}

function verdict(item) {
  if (item.accept !== null) return item.accept ? "accepted by you" : "rejected by you";
  return item.kind === "teacher" ? "teacher's labels" : item.rejected ? "rejected" : "accepted";
}

function draw() {
  const first = at - (at % PAGE), page = shown.slice(first, first + PAGE), item = shown[at];
  if (drawn !== first) {
    $("grid").replaceChildren(...page.map((other) => figure(picture(other), "")));
    drawn = first;
  }
  page.forEach((other, i) => {
    const node = $("grid").children[i];
    node.classList.toggle("chosen", other === item);
    node.classList.toggle("rejected", isRejected(other));
    node.classList.toggle("reviewed", other.accept !== null);
    node.lastChild.textContent = verdict(other);
    node.onclick = () => go(first + i);
  });
  const reviewed = items.filter(FILTERS.reviewed).length;
  $("count").textContent = `${item ? at + 1 : 0} of ${shown.length}; ${reviewed} reviewed`;
  $("detail").hidden = !item;
  if (!item) return;
  $("grid").children[at - first].scrollIntoView({ block: "nearest" });
  $("name").textContent = item.name;
  $("classes").textContent = item.classes.join(", ");
  $("reason").textContent = `${verdict(item)}: ${item.reason}`;
  $("picture").replaceChildren(picture(item));
  const titles = { control: "control image", nearest: "nearest real image" };
  $("views").replaceChildren(...item.views.map((view) =>
    figure(Object.assign(new Image(), { src: `${view}/${item.id}`, alt: titles[view] }), titles[view])));
}

function go(place) {
  at = Math.max(0, Math.min(place, shown.length - 1));
  draw();
}

function filter() {
  const kind = $("kind").value, name = $("class").value;
  shown = items.filter((item) => (!kind || item.kind === kind)
    && (!name || item.classes.includes(name)) && FILTERS[$("verdict").value](item));
  drawn = -1;
  go(0);
}

// Decisions are sent in order. One that was not stored is taken off the page again.
function save(item, accept) {
  item.accept = accept;
  const body = JSON.stringify({ item: item.id, accept, stamp });
  saving = saving.then(() => request("decisions", { method: "POST", body, keepalive: true })).then(
    () => { item.stored = accept; },
    (error) => {
      item.accept = item.stored;
      $("status").textContent = `Not saved: ${error.message}`;
      draw();
    });
}

function decide(accept) {
  if (!shown[at]) return;
  undoable.push([shown[at], shown[at].accept]);
  save(shown[at], accept);
  go(accept === null ? at : at + 1);
}

function undo() {
  if (!undoable.length) return;
  const [item, earlier] = undoable.pop();
  save(item, earlier);
  go(shown.includes(item) ? shown.indexOf(item) : at);
}

const ACTIONS = {
  accept: ["a", () => decide(true)],
  reject: ["r", () => decide(false)],
  clear: ["c", () => decide(null)],
  undo: ["u", undo],
  labels: ["l", () => document.body.classList.toggle("bare")],
  large: ["f", () => document.body.classList.toggle("large")],
  back: ["pageup", () => go(at - PAGE)],
  on: ["pagedown", () => go(at + PAGE)],
};
const KEYS = {
  ...Object.fromEntries(Object.values(ACTIONS)),
  arrowleft: () => go(at - 1),
  arrowright: () => go(at + 1),
  arrowup: () => go(at - COLUMNS),
  arrowdown: () => go(at + COLUMNS),
};

for (const [id, [, action]] of Object.entries(ACTIONS)) $(id).onclick = action;
for (const select of document.querySelectorAll("select")) {
  select.onchange = () => { select.blur(); filter(); };
}
document.onkeydown = (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  event.preventDefault();
  action();
};

request("items").then((listing) => {
  stamp = listing.stamp;
  items = listing.items.map((item, id) => ({ ...item, id, stored: item.accept }));
  for (const [id, values] of [["kind", items.map((i) => i.kind)], ["class", items.flatMap((i) => i.classes)]]) {
    $(id).append(...[...new Set(values)].sort().map((value) => new Option(value, value)));
  }
  filter();
}, (error) => { $("status").textContent = error.message; });
