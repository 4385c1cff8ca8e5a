// Children that are strings become text nodes, so nothing a user wrote is ever parsed as HTML.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show touches only the children that changed, so focus, scrolling and selected text survive a refresh.
export function show(parent, ...children) {
  const wanted = children.flat(Infinity).filter(Boolean);
  wanted.forEach((child, i) => {
    const present = parent.children[i];
    if (!present) parent.append(child);
    else if (!present.isEqualNode(child)) present.replaceWith(child);
  });
  while (parent.children.length > wanted.length) parent.lastElementChild.remove();
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => (n < 10000 ? Number(n).toLocaleString("en") : compact.format(n));

// The rows of a result that a node has formatted are not always counted.
export const counted = (output) => output.rows > 0 || output.bytes === 0;

export const size = (output) => (counted(output) ? `${count(output.rows)} ${output.rows === 1 ? "row" : "rows"} · ` : "") + bytes(output.bytes);

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 4);
  return `${+(n / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const duration = (seconds) => (seconds < 1 ? `${+(seconds * 1000).toPrecision(3)} ms` : `${+seconds.toPrecision(3)} s`);
