// The overview's charts of offers: by cycle, by size, and what was cut from them or kept back.

import { get } from "./api.js";
import { columns, legend, meter } from "./charts.js";
import { card, h, loading, show, table } from "./dom.js";
import {
  amount,
  amountOf,
  count,
  number,
  quantities,
  resourceNames,
  sum,
  title,
} from "./format.js";
import { poll } from "./poll.js";

const CYCLES_SHOWN = 60;
const WINDOW_MS = 60_000;

export function offerCards(signal) {
  const [cycles, sizes, cuts, withheld] = [loading(), loading(), loading(), loading()];
  /** The replies of the last minute, and one before. The counters only say "since the start". */
  const samples = [];
  const period = h(
    "select",
    { "aria-label": "Period", onchange: () => samples.length && draw() },
    h("option", { value: "all" }, "Since the server started"),
    h("option", { value: "recent" }, "Last minute on this page"),
  );
  const other = h(
    "select",
    { "aria-label": "Resource of the second chart", onchange: () => draw() },
    h("option", "mem"),
  );

  function draw() {
    const { stats } = samples.at(-1);
    const base = period.value === "recent" ? samples[0].stats : null;
    const names = resourceNames(stats.sizes).filter((name) => name !== "cpus");
    show(
      other,
      names.map((name) => h("option", name)),
    );
    show(cycles, cycleChart(stats.cycles));
    show(
      sizes,
      h(
        "div.pair",
        ["cpus", other.value].map((name) => sizeChart(name, stats, base)),
      ),
    );
    show(cuts, cutChart(stats.chopped, base?.chopped));
    show(withheld, withheldTable(stats.withheld));
  }

  poll(
    signal,
    () => get("offer_stats"),
    (stats) => {
      const hasRestarted = latestCycle(stats) < latestCycle(samples.at(-1)?.stats);
      if (hasRestarted) samples.length = 0;
      samples.push({ at: Date.now(), stats });
      while (samples[1]?.at < Date.now() - WINDOW_MS) samples.shift();
      draw();
    },
  );

  const kinds = legend(["allocated", "Balanced"], ["lopsided", "Lopsided: no cpus, or no mem"]);
  const sizeTools = h(
    "span.tools",
    legend(["allocated", "Whole"], ["chopped", "Chopped by quota"]),
    other,
    period,
  );
  const reasons = legend(["chopped", "Limit"], ["headroom", "Headroom"]);
  return [
    card("Offers by cycle", { id: "cycles", tools: kinds }, cycles),
    card("Offer sizes", { id: "sizes", tools: sizeTools }, sizes),
    h(
      "div.pair",
      card("Chopped from offers", { id: "cuts", tools: reasons }, cuts),
      card("Left free, and why", {}, withheld),
    ),
  ];
}

const latestCycle = (stats) => stats?.cycles[0]?.cycle ?? 0;

/** A counter's rise. One that has fallen lost a role, or was reset. */
const rise = (now = 0, before = 0) => Math.max(now - before, 0);

function cycleChart(newestFirst) {
  const cycles = newestFirst
    .filter(({ offers }) => offers > 0)
    .slice(0, CYCLES_SHOWN)
    .reverse();
  if (!cycles.length)
    return h("p.empty", "No offers yet. They need an agent with free resources, and a framework.");
  const column = (
    { cycle, offers, lopsided_offers: lopsided, policy_version: version },
    index,
  ) => ({
    parts: { allocated: offers - lopsided, lopsided },
    tip: `Cycle ${cycle}: ${count(offers, "offer")}, ${number(lopsided)} lopsided`,
    flag: index > 0 && version !== cycles[index - 1].policy_version && `v${version}`,
  });
  const total = (key) => sum(cycles.map((cycle) => cycle[key]));
  const summary =
    `${number(total("lopsided_offers"))} of ${count(total("offers"), "offer")} were lopsided ` +
    `in the last ${count(cycles.length, "cycle")} that made any.`;
  return [columns(summary, cycles.map(column), CYCLES_SHOWN), h("p.caption", summary)];
}

function sizeChart(name, stats, base) {
  const { bounds, whole, chopped } = stats.sizes[name];
  const before = amountOf(base?.sizes, name);
  const column = (_, index) => {
    const parts = {
      allocated: rise(whole[index], before?.whole[index]),
      chopped: rise(chopped[index], before?.chopped[index]),
    };
    const bound = amount(name, bounds[index] ?? bounds.at(-1));
    const range = index === 0 ? "No" : `${index < bounds.length ? "Up to" : "Over"} ${bound}`;
    const hasTick = index % Math.ceil(bounds.length / 7) === 0 && index < bounds.length;
    return {
      parts,
      tip: `${range} ${name}: ${number(parts.allocated)} whole, ${number(parts.chopped)} chopped`,
      tick: hasTick && bound.replace(/\s(.)iB/, "$1"),
    };
  };
  const items = whole.map(column);
  const label = `Offers by their ${name}. ${items.map(({ tip }) => tip).join(". ")}`;
  return h(
    "figure",
    columns(label, items),
    h("figcaption.caption", `${name} in the offer, at most`),
  );
}

function cutChart(chopped, before) {
  const row = (name) => {
    const cut = (reason) => rise(amountOf(chopped[reason], name), amountOf(before?.[reason], name));
    const [limit, headroom] = [cut("quota_limit"), cut("quota_headroom")];
    const text = `${amount(name, limit)} by limits, ${amount(name, headroom)} for headroom`;
    const bar = meter(text, limit + headroom, { chopped: limit, headroom });
    return limit + headroom > 0 && h("div.gauge", h("strong", name), h("span.muted", text), bar);
  };
  const rows = resourceNames(chopped.quota_limit, chopped.quota_headroom).map(row).filter(Boolean);
  return rows.length ? h("div.stack", rows) : h("p.empty", "Quota has cut nothing.");
}

function withheldTable(withheld) {
  const row = ([reason, amounts]) =>
    h("tr", h("th", { scope: "row" }, title(reason)), h("td", quantities(amounts)));
  const rows = Object.entries(withheld).map(row);
  return rows.length
    ? table(["Reason", "After the latest cycle"], rows)
    : h("p.empty", "The latest cycle held nothing back.");
}
