// The role tree against its quota. However many roles there are, one page of rows is drawn.

import { getAll } from "./api.js";
import { legend, meter } from "./charts.js";
import {
  button,
  card,
  explainLink,
  field,
  h,
  loading,
  pager,
  show,
  table,
  textInput,
} from "./dom.js";
import {
  amount,
  amountOf,
  count,
  minimumText,
  number,
  percent,
  resourceNames,
  sum,
} from "./format.js";
import { poll } from "./poll.js";

const PAGE = 100;
const RESOURCES_SHOWN = 5;

export function rolesPage(signal) {
  const list = loading();
  const search = textInput({
    name: "role",
    placeholder: "Part of a name",
    oninput: () => turnTo(0),
  });
  /** The roles that the user has opened or closed. A tree that fits on a page starts open. */
  const chosen = new Map();
  let [tree, page] = [null, 0];

  const isOpen = (role) => chosen.get(role.name) ?? tree.all.length <= PAGE;
  const visible = (roles) =>
    roles.flatMap((role) => [role, ...(isOpen(role) ? visible(role.children) : [])]);

  function turnTo(wanted) {
    page = wanted;
    if (tree) draw();
  }

  function nameCell(role) {
    const toggle = () => {
      chosen.set(role.name, !isOpen(role));
      draw();
    };
    const state = {
      class: "twisty",
      "aria-expanded": String(isOpen(role)),
      "aria-label": `Roles under ${role.name}`,
    };
    const parts = role.name.split("/");
    return [
      parts.slice(1).map(() => h("span.indent")),
      role.children.length ? button("", toggle, state) : h("span.indent"),
      explainLink("role", role.name, parts.at(-1)),
    ];
  }

  function draw() {
    const text = search.value.trim().toLowerCase();
    const roles = text
      ? tree.all.filter(({ name }) => name.toLowerCase().includes(text))
      : visible(tree.top);
    const last = Math.max(Math.ceil(roles.length / PAGE) - 1, 0);
    page = Math.min(page, last);
    const shown = roles.slice(page * PAGE, (page + 1) * PAGE);
    const scales = tree.resources.map((name) => [
      name,
      1.03 * Math.max(...shown.map((role) => extent(role, name))),
    ]);
    const row = (role) =>
      h(
        "tr",
        { "data-role": role.name },
        h(
          "th.name",
          { scope: "row" },
          h("span.branch", text ? explainLink("role", role.name) : nameCell(role)),
        ),
        h("td.number", number(role.weight)),
        h("td.number", percent(role.share)),
        scales.map(([name, scale]) => useCell(role, name, scale)),
        h(
          "td.mono",
          role.min_allocatable_resources
            ? minimumText(role.min_allocatable_resources) || "empty"
            : h("span.muted", "—"),
        ),
      );
    const headings = [
      "Role",
      ["Weight", "number"],
      ["Weighted share", "number"],
      ...tree.resources,
      "Own minimum",
    ];
    const none = text
      ? "No role has that in its name."
      : "No roles yet. One appears once a framework, a quota or a reservation names it.";
    const label = `${count(tree.all.length, "role")}${last > 0 ? ` · page ${page + 1} of ${last + 1}` : ""}`;
    show(
      list,
      shown.length ? table(headings, shown.map(row)) : h("p.empty", none),
      pager(label, page > 0 && (() => turnTo(page - 1)), page < last && (() => turnTo(page + 1))),
    );
  }

  poll(
    signal,
    () => Promise.all([getAll("roles"), getAll("quotas")]),
    ([roles, quotas]) => {
      tree = plant(roles, quotas);
      draw();
    },
  );
  const tools = legend(
    ["allocated", "Allocated"],
    ["offered", "Offered"],
    ["reserved", "Reserved, unused"],
    ["guarantee", "Guarantee"],
    ["limit", "Limit"],
  );
  return card(
    "Roles and quota",
    { id: "roles", tools },
    h("div.filters", field("Role", search)),
    list,
  );
}

function plant(roles, quotas) {
  const quotaOf = new Map(quotas.map((quota) => [quota.role, quota]));
  const byName = new Map(
    roles.map((role) => [role.name, { ...role, quota: quotaOf.get(role.name), children: [] }]),
  );
  const top = [];
  for (const role of byName.values()) {
    const parent = byName.get(role.name.split("/").slice(0, -1).join("/"));
    (parent?.children ?? top).push(role);
  }
  const named = { cpus: 0, mem: 0 };
  quotas.forEach(({ guarantees, limits }) => Object.assign(named, guarantees, limits));
  if (roles.some(({ allocated }) => allocated.gpus)) named.gpus = 0;
  return {
    all: [...byName.values()],
    top,
    resources: resourceNames(named).slice(0, RESOURCES_SHOWN),
  };
}

function holdings({ allocated, offered, quota }, name) {
  const held = { allocated: amountOf(allocated, name) ?? 0, offered: amountOf(offered, name) ?? 0 };
  const reserved = Math.max(
    (amountOf(quota?.consumed, name) ?? 0) - held.allocated - held.offered,
    0,
  );
  const marks = {
    guarantee: amountOf(quota?.guarantees, name),
    limit: amountOf(quota?.limits, name),
  };
  return { parts: { ...held, reserved }, marks };
}

function extent(role, name) {
  const { parts, marks } = holdings(role, name);
  return Math.max(sum(Object.values(parts)), marks.guarantee ?? 0, marks.limit ?? 0);
}

function useCell(role, name, scale) {
  const { parts, marks } = holdings(role, name);
  const used = sum(Object.values(parts));
  const words = (values) => Object.entries(values).filter(([, value]) => value !== undefined);
  const label = words({ ...parts, ...marks }).map(
    ([kind, value]) => `${kind} ${amount(name, value)}`,
  );
  const bounds = words(marks).map(([kind, value]) => ` · ${kind}\u00a0${amount(name, value)}`);
  const isAtLimit = marks.limit > 0 && used >= marks.limit;
  const text = h(
    "small",
    h("strong", amount(name, used)),
    bounds,
    isAtLimit && [" ", h("span.badge.warn", "at limit")],
  );
  return h("td.use", meter(label.join(", "), scale, parts, marks), text);
}
