"use strict";
// Every string becomes a text node or an attribute's value, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(value) {
  if (typeof value === "number" && !Number.isInteger(value)) return String(Number(value.toPrecision(4)));
  return typeof value === "string" ? value : JSON.stringify(value);
}

const describe = (axes) => Object.entries(axes).map(([name, value]) => `${name}=${value}`).join(" ");

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function extent(values) {
  return values.filter(Number.isFinite).reduce(
    ([least, most], value) => [Math.min(least, value), Math.max(most, value)], [Infinity, -Infinity]);
}

function factTable(facts) {
  const rows = Object.entries(facts).filter(([, value]) => value !== null);
  return html("table", { class: "facts" },
    rows.map(([name, value]) => html("tr", {}, html("th", {}, name), html("td", {}, show(value)))));
}

// Appends `items` a page at a time, so that the page stays quick however many there are.
function paged(container, items, pageSize, render) {
  let shown = 0;
  const more = html("button", { class: "more", click: next });
  function next() {
    container.append(...items.slice(shown, shown += pageSize).map(render));
    more.textContent = `Show more (${items.length - shown} left)`;
    more.hidden = shown >= items.length;
  }
  next();
  return more;
}
