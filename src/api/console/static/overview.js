// The first page: how the cluster is used, what is offered, and what to do about it.

import { adviceCard } from "./advice.js";
import { get } from "./api.js";
import { legend, meter } from "./charts.js";
import { card, h, loading, show } from "./dom.js";
import { amount, amountOf, count, percent, resourceNames } from "./format.js";
import { minimumCard } from "./minimum.js";
import { offerCards } from "./offers.js";
import { poll } from "./poll.js";

export function overviewPage(signal) {
  const [counts, use] = [h("span.muted.counts"), loading()];
  poll(
    signal,
    () => get("cluster"),
    (cluster) => {
      show(
        counts,
        ["agent", "framework", "task"].map((noun) => `${count(cluster[`${noun}s`], noun)} · `),
        count(cluster.offers, "open offer"),
      );
      const gauges = resourceNames(cluster.total).map((name) => gauge(cluster, name));
      show(use, cluster.agents ? h("div.gauges", gauges) : firstSteps());
    },
  );
  const tools = [
    counts,
    legend(["allocated", "Allocated"], ["offered", "Offered"], ["track", "Free"]),
  ];
  return [
    card("Cluster", { id: "cluster", tools }, use),
    h(
      "div.split",
      h("div.stack", minimumCard(signal), adviceCard(signal)),
      h("div.stack", offerCards(signal)),
    ),
  ];
}

function gauge(cluster, name) {
  const [total, allocated, offered] = ["total", "allocated", "offered"].map(
    (key) => amountOf(cluster[key], name) ?? 0,
  );
  const text = `${amount(name, allocated)} of ${amount(name, total)}`;
  return h(
    "div.gauge",
    h("strong", name),
    h("span.figure", percent(allocated / total)),
    meter(`${text} allocated, ${amount(name, offered)} offered`, total, { allocated, offered }),
    h("span.muted", text),
  );
}

function firstSteps() {
  const url = new URL("v1", location.href).href;
  const commands = [
    `curl -X PUT ${url}/agents/node-1 -d '{"resources": "cpus:8;mem:16GB"}'`,
    `curl -X PUT ${url}/frameworks/my-scheduler -d '{"roles": ["eng"]}'`,
  ];
  return h(
    "div.stack",
    h("p", "No agents yet. Register one, and a framework to offer it to:"),
    h("pre", commands.join("\n")),
    h("p.muted", "Or run ", h("code", "offerd demo"), " to look around a simulated cluster."),
  );
}
