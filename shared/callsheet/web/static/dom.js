// Every element is made here, and text only ever becomes a text node, so no user's text is read as markup.

/** `h("a.button.primary", {href, onclick}, ...children)`. Children that are null, undefined or false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value); // The CSP forbids the attribute, not the object.
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const ICONS = {
  timeline: "M3 5h9M8 10h9M5 15h7",
  bundles: "M10 2.5l7 3.7v7.6l-7 3.7-7-3.7V6.2zM3 6.2l7 3.7 7-3.7M10 9.9v7.6",
  fleet: "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.5M6 14h.5",
  queues: "M4 16V9M10 16V4M16 16v-4",
  findings: "M10 3l7.5 13.5h-15zM10 8.5v3.5M10 14.3v.1",
  whatif: "M11 2.5L4.5 11H10l-1 6.5L15.5 9H10z",
  plus: "M10 4v12M4 10h12",
  minus: "M4 10h12",
  check: "M4 10.5l4 4 8-9",
  theme: "M16.5 11.5A7 7 0 018.5 3.5a7 7 0 108 8z",
  leave: "M8 4H4v12h4M12 6l4 4-4 4M16 10H8",
  search: "M9 3.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM13 13l4 4",
};

export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}
