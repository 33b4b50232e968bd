// Looking before leaping: every write goes through a dialog that first shows what it would do.

import { post } from "./api.js";
import { button, field, form, h, loading, modal, problem, show, table, textInput } from "./dom.js";
import { count, minimumText, number, quantities, title } from "./format.js";
import { refreshAll } from "./poll.js";

const ROWS_SHOWN = 20;
const TOAST_MS = 6000;
let toastTimer;

/**
 * `plan` resolves to what to show (`body`), the `version` that it holds for, and the `path` and
 * `payload` of the write. Resolves to whether the write was made.
 */
export function confirmWrite({ heading, action, reason = "", plan }) {
  const [body, outcome] = [loading(), h("div")];
  const why = textInput({ id: "reason", value: reason, placeholder: "Kept in the history" });
  const submit = h("button.primary", { id: "confirm" }, action);
  /** What the submit button does now. */
  let next = null;
  let applied = false;

  function offer(label, step) {
    next = step;
    submit.textContent = label;
    submit.setAttribute("aria-disabled", String(!step));
  }

  async function prepare() {
    offer(action, null);
    show(outcome);
    try {
      const planned = await plan();
      show(body, h("div.stack", planned.body));
      offer(action, () => write(planned, false));
    } catch (error) {
      show(body, problem(error));
      if (error.status !== 400 && error.status !== 422) offer("Try again", prepare);
    }
  }

  async function write(planned, force) {
    offer(action, null);
    try {
      const { version } = await post(planned.path, planned.payload, {
        version: planned.version,
        reason: why.value,
        force,
      });
      applied = true;
      dialog.close();
      toast(`Done. The configuration is at version ${version}.`);
      refreshAll();
    } catch (error) {
      const isStale = error.status === 412;
      if (isStale)
        error.message = "The configuration has changed since this preview, so nothing was applied.";
      if (error.status === 0) error.message += " The change may or may not have been made.";
      show(outcome, problem(error));
      const needsForce = error.status === 409 && error.message.includes("force");
      if (needsForce) offer(`${action} anyway`, () => write(planned, true));
      else offer("Preview again", prepare);
    }
  }

  // Cancel has the focus, so that one Enter too many applies nothing.
  const actions = h(
    "footer",
    button("Cancel", () => dialog.close(), { autofocus: true }),
    submit,
  );
  const dialog = modal(
    heading,
    form("form.stack", () => next?.(), body, field("Reason", why), outcome, actions),
  );
  prepare();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(applied)));
}

function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), TOAST_MS);
}

/** Previews a change document, and applies it on request. */
export function previewChange({ reason, ...change }, note) {
  const plan = async () => {
    const preview = await post("preview", change);
    const setting = ([path, value]) =>
      h("tr", h("td.mono", path), h("td", h("ins", value ?? "not set")));
    const body = [
      note && h("p", note),
      cappedTable(["Setting", "New value"], [...settings(change)], setting),
      preview.warnings.map((warning) => h("p.notice.warn", warning)),
      effects(preview),
    ];
    return { body, version: preview.version, path: "changes", payload: change };
  };
  return confirmWrite({ heading: "Preview", action: "Apply", reason, plan });
}

function effects({ before, after, roles }) {
  const measures = [
    ["Offers", (report) => number(report.offers)],
    ["Lopsided offers", (report) => number(report.lopsided_offers)],
    ["Offered", (report) => quantities(report.offered)],
    ...Object.keys({ ...before.withheld, ...after.withheld }).map((reason) => [
      `Left free: ${title(reason).toLowerCase()}`,
      (report) => quantities(report.withheld[reason] ?? {}),
    ]),
  ];
  const measure = ([label, of]) =>
    h(
      "tr",
      h("th", { scope: "row" }, label),
      h("td", of(before)),
      h("td", { class: of(before) !== of(after) && "differs" }, of(after)),
    );
  const shift = ([role, { gains, loses }]) =>
    h(
      "tr",
      h("th.name", { scope: "row" }, role),
      h("td", quantities(gains)),
      h("td", quantities(loses)),
    );
  const shifts = Object.entries(roles);
  return [
    h(
      "div",
      { id: "effects" },
      table(["The next cycle", "As things are", "With the change"], measures.map(measure)),
    ),
    shifts.length > 0 && cappedTable(["Role", "Is offered more", "Is offered less"], shifts, shift),
    h(
      "p.caption",
      "Both cycles ran on a copy of the cluster, with all open offers returned first. Nothing has changed yet.",
    ),
  ];
}

function cappedTable(headings, items, row) {
  const more = items.length - ROWS_SHOWN;
  return [
    table(headings, items.slice(0, ROWS_SHOWN).map(row)),
    more > 0 && h("p.caption", `And ${count(more, "more row")}.`),
  ];
}

/** A change document as a map from each setting's path to its value as text, or null. */
export function settings(change) {
  const found = new Map();
  const visit = (value, path) => {
    if (value === null) return found.set(path, null);
    if (Array.isArray(value)) {
      const text = path.endsWith(".min_allocatable_resources")
        ? minimumText(value)
        : value.join(", ");
      return found.set(path, text || "empty");
    }
    if (typeof value !== "object") return found.set(path, String(value));
    return Object.entries(value).forEach(([key, part]) =>
      visit(part, path ? `${path}.${key}` : key),
    );
  };
  visit(change, "");
  return found;
}

/** The settings that differ between two such maps. */
export function difference(before, after) {
  const paths = [...new Set([...before.keys(), ...after.keys()])].sort();
  const changed = paths.filter((path) => (before.get(path) ?? null) !== (after.get(path) ?? null));
  const cell = (tag, value) => h("td", value ? h(tag, value) : h("span.muted", "not set"));
  const row = (path) =>
    h("tr", h("td.mono", path), cell("del", before.get(path)), cell("ins", after.get(path)));
  return changed.length
    ? h("div.difference", cappedTable(["Setting", "Before", "After"], changed, row))
    : h("p.muted", "No setting differs.");
}
