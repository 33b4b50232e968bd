// Every change to the configuration, and the way back.

import { get } from "./api.js";
import { confirmWrite, difference, settings } from "./change.js";
import { Cursors, button, card, h, loading, show } from "./dom.js";
import { poll } from "./poll.js";

const PAGE = 20;

export function historyPage(signal) {
  const list = loading();
  const cursors = new Cursors();
  const refresh = poll(
    signal,
    () => get("history", { limit: PAGE, after: cursors.after }),
    ({ items, next }) => {
      const entries = items.map((item, index) => revision(item, index === 0 && cursors.page === 1));
      show(
        list,
        entries,
        cursors.pager(
          items.length ? "Newest first" : "Nothing has been changed yet.",
          next,
          refresh,
        ),
      );
    },
  );
  return card("History", { id: "history" }, list);
}

function revision({ version, at, author, reason, before, after }, isCurrent) {
  const when = h("time", { datetime: at, title: at }, new Date(at).toLocaleString());
  const heading = h(
    "header",
    h("h3", `Version ${version}`),
    isCurrent && h("span.badge.good", "in force"),
    h("span.muted.counts", when, author && [" by ", h("span.name", author)]),
    !isCurrent && button(`Roll back to version ${version}`, () => rollBack(version)),
  );
  return h(
    "article.revision",
    { "data-version": version },
    heading,
    reason && h("p.name", reason),
    difference(settings(before), settings(after)),
  );
}

function rollBack(to) {
  const plan = async () => {
    const { version } = await get("policy");
    const { items } = await get("history", {
      limit: Math.min(version - to, 10_000),
      after: version + 1,
    });
    // Newest first: a setting's first mention has its value now, and its last what it goes back to.
    const [now, then] = [new Map(), new Map()];
    for (const item of items) {
      const [before, after] = [settings(item.before), settings(item.after)];
      for (const path of new Set([...before.keys(), ...after.keys()])) {
        if (path === "policy.paused") continue;
        if (!now.has(path)) now.set(path, after.get(path));
        then.set(path, before.get(path));
      }
    }
    const note =
      "Policy, roles and quotas go back as a new version. Whether allocation is paused stays as it is.";
    return {
      body: [h("p", note), difference(now, then)],
      version,
      path: "rollback",
      payload: { to },
    };
  };
  confirmWrite({ heading: `Roll back to version ${to}`, action: "Roll back", plan });
}
