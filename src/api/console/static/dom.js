// Building and updating the page. Strings only ever become text nodes, never markup.

const SVG_TAGS = new Set(["svg", "g", "rect", "line", "text", "title"]);
const HANDLERS = ["onclick", "onchange", "oninput", "onsubmit"];

const isShown = (value) => value !== null && value !== undefined && value !== false;
const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter(isShown)
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));

/** An element, from `tag.class.class`, optional attributes, and children. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodesOf(rest));
  return element;
}

/** Makes `parent` hold `children`. It reuses its nodes, so focus and scrolling survive a refresh. */
export function show(parent, ...children) {
  const [old, fresh] = [[...parent.childNodes], nodesOf(children)];
  old.slice(fresh.length).forEach((node) => node.remove());
  fresh.forEach((node, index) =>
    index < old.length ? update(old[index], node) : parent.append(node),
  );
}

function update(old, fresh) {
  if (old.nodeName !== fresh.nodeName) {
    old.replaceWith(fresh);
  } else if (old instanceof Text) {
    if (old.textContent !== fresh.textContent) old.textContent = fresh.textContent;
  } else {
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    HANDLERS.forEach((name) => (old[name] = fresh[name]));
    show(old, ...fresh.childNodes);
  }
}

export const card = (title, { id, tools }, ...body) =>
  h("section.card", { id }, h("header", h("h2", title), tools), body);

export const loading = () => h("div", h("p.empty", "Loading…"));

export const problem = (error) => h("p.notice.bad", { role: "alert" }, error.message);

export const field = (label, control) => h("label.field", h("span", label), control);

export const textInput = (attributes) =>
  h("input", {
    type: "text",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    ...attributes,
  });

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(event);
  };
  return h(selector, { onsubmit }, children);
}

/** A heading is its text, or its text and a class. */
export function table(headings, rows) {
  const heading = ([text, className]) => h("th", { scope: "col", class: className }, text);
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((one) => heading([one].flat())),
    ),
  );
  return h("div.scrolls", h("table", head, h("tbody", rows)));
}

/** `back` and `forward` are handlers, or false at either end. */
export function pager(label, back, forward) {
  // Not `disabled`, which would drop the keyboard's focus on reaching the last page.
  const step = (text, go) => button(text, go || null, { "aria-disabled": String(!go) });
  return h(
    "div.pager",
    h("span.muted", label),
    (back || forward) && [step("Previous", back), step("Next", forward)],
  );
}

/** Pages through a list of the API. `after` is the cursor of the page to load. */
export class Cursors {
  #trail = [];

  get after() {
    return this.#trail.at(-1);
  }

  get page() {
    return this.#trail.length + 1;
  }

  pager(label, next, reload) {
    // From the page that is shown, so that a double click moves only once.
    const turnTo = (trail) => () => {
      this.#trail = trail;
      reload();
    };
    return pager(
      label,
      this.page > 1 && turnTo(this.#trail.slice(0, -1)),
      next && turnTo([...this.#trail, next]),
    );
  }
}

/** Opens a modal dialog, which removes itself once closed. */
export function modal(title, ...body) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", title), body);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const explainLink = (kind, name, text = name) =>
  h(
    "a",
    { href: `#explain?${new URLSearchParams({ [kind]: name })}`, title: `Explain ${kind} ${name}` },
    text,
  );

/** Links to the roles and frameworks that a finding or a reason names. */
export const involved = ({ roles, frameworks }) =>
  h(
    "span.chips",
    roles.map((role) => explainLink("role", role, [h("span.muted", "role "), role])),
    frameworks.map((id) => explainLink("framework", id, [h("span.muted", "framework "), id])),
  );
