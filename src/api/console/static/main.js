// Shows the page that the address names, such as `#explain?role=eng`.

import { agentsPage } from "./agents.js";
import { get } from "./api.js";
import { h, show } from "./dom.js";
import { explainPage } from "./explain.js";
import { title } from "./format.js";
import { historyPage } from "./history.js";
import { overviewPage } from "./overview.js";
import { poll } from "./poll.js";
import { rolesPage } from "./roles.js";

const PAGES = {
  overview: overviewPage,
  roles: rolesPage,
  agents: agentsPage,
  explain: explainPage,
  history: historyPage,
};
const main = document.querySelector("main");
let leaving = new AbortController();

function route() {
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(PAGES, wanted) ? wanted : "overview";
  leaving.abort();
  leaving = new AbortController();
  document.title = `${title(name)} · offerd`;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  main.replaceChildren(
    h("h1.unseen", title(name)),
    ...[PAGES[name](leaving.signal, new URLSearchParams(query))].flat(),
  );
}

addEventListener("hashchange", () => {
  route();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
route();

poll(
  null,
  () => get("policy"),
  ({ version, paused }) => {
    const state = [
      paused && h("span.badge.warn", "allocation is paused"),
      h("span.muted", `Configuration v${version}`),
    ];
    show(document.getElementById("policy-state"), state);
  },
);
