// The only way into the document. It makes elements and text, and never parses markup.
//
// Views describe the whole page on every update, and `patch` changes only what differs, so focus,
// selection, scrolling and open sections stay as the reader left them.

/** An element as it should be. Being a class, it cannot be mistaken for anything that came as JSON. */
class View {
  /** @param {string} tag @param {Record<string, any>} props @param {(View | string)[]} children */
  constructor(tag, props, children) {
    this.tag = tag;
    this.props = props;
    this.children = children;
  }
}

/** @typedef {View | string | number | false | null | undefined | Content[]} Content */

const SVG = "http://www.w3.org/2000/svg";
const HIDDEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/** Spells out control, bidi and zero-width characters, as Rust would. @param {string} text */
export const visible = (text) => text.replace(HIDDEN, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);

/**
 * Describes an element. Props are attributes, except `key`, which tells siblings apart, `style`,
 * `on..` for listeners, and `mounted`, which is called with the new element.
 * @param {string} selector A tag and its classes, as in `p.note`.
 * @param {Record<string, any> | null} [props]
 * @param {Content[]} children
 * @returns {View}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return new View(tag, { ...props, class: names || null }, flatten(children));
}

/** @param {Content} content @returns {(View | string)[]} */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  if (content === false || content === "" || content == null) return [];
  return [content instanceof View ? content : visible(String(content))];
}

/** Makes `parent` hold this content. @param {Element} parent @param {Content[]} content */
export function patch(parent, ...content) {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  patchChildren(parent, flatten(content));
  // An element that has changed places with a sibling has lost the focus.
  if (document.activeElement === document.body) focused?.focus({ preventScroll: true });
}

/** @param {View | string | undefined} view */
const identity = (view) => (view instanceof View ? `${view.tag} ${view.props.key ?? view.props.class?.split(" ")[0]}` : "");

/** @param {Element} parent @param {(View | string)[]} views */
function patchChildren(parent, views) {
  const spare = Map.groupBy([...parent.childNodes], (node) => identity(shown.get(node)));
  const nodes = views.map((view) => spare.get(identity(view))?.shift() ?? create(parent, view));
  // Removing first means that what stays need not move, which would cost it the focus.
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const [index, node] of nodes.entries()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    const view = views[index];
    if (view instanceof View) patchElement(node, view);
    else if (node.nodeValue !== view && !isSelected(node)) node.nodeValue = view;
  }
}

/** @param {Element} parent @param {View | string} view */
function create(parent, view) {
  if (typeof view === "string") return document.createTextNode(view);
  const isDrawn = view.tag === "svg" || parent.namespaceURI === SVG;
  return isDrawn ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/** @param {Node} node */
function isSelected(node) {
  const selection = getSelection();
  return selection.type === "Range" && selection.containsNode(node, true);
}

/** @param {any} element @param {View} view */
function patchElement(element, view) {
  const before = shown.get(element)?.props;
  shown.set(element, view);
  patchChildren(element, view.children);
  for (const name of Object.keys({ ...before, ...view.props })) {
    const value = view.props[name];
    if (value === before?.[name] || name === "key" || name === "mounted") continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name === "value" || name === "checked") element[name] = value;
    // A listener that returned `false` would cancel its event.
    else if (name.startsWith("on")) element[name] = (event) => void value?.(event);
    // A section may be opened for the reader, but only the reader closes it.
    else if (name === "open") element.open ||= value;
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, name === "href" ? value : visible(String(value)));
  }
  if (!before) view.props.mounted?.(element);
}
