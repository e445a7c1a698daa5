// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

const present = children => children.flat(Infinity).filter(Boolean);

function fill(element, classes, children) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (value != null) element.setAttribute(name, value);
    }
  }
  element.append(...present(children));
  return element;
}

// h("a.big.red", {href}, ...children) makes an element. Children that are false or empty are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

// show changes only what differs, so that selected text and the keyboard's focus outlast an update.
export function show(parent, ...children) {
  const wanted = present(children).map(child => typeof child === "string" ? new Text(child) : child);
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) return parent.append(next);
    if (old.isEqualNode(next)) return;
    if (old.nodeName !== next.nodeName || next instanceof Text) return old.replaceWith(next);
    for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
    for (const {name, value} of next.attributes) old.setAttribute(name, value);
    show(old, [...next.childNodes]);
  });
}
