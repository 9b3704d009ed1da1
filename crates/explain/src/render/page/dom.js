// Building elements. A string child becomes a text node, so no text of the program is ever parsed as markup.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter(Boolean);
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const put = (element, ...children) => element.replaceChildren(...present(children));
const note = (text) => html("p", { class: "note" }, text);

/** The `class` attribute that has each name whose value is true. */
const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");

/** Scrolls `box`, and nothing around it, until `target` is in sight. */
function reveal(box, target) {
  if (!target) return;
  const [outer, inner] = [box, target].map((each) => each.getBoundingClientRect());
  if (inner.top < outer.top + 32 || inner.bottom > outer.bottom - 16) {
    box.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
  }
}
