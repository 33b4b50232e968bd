// Why a framework, role or agent gets or gives nothing. The question is in the address, to share.

import { get } from "./api.js";
import { card, field, form, h, involved, problem, show, textInput } from "./dom.js";
import { count, quantities, title } from "./format.js";

const SUBJECTS = [
  ["framework", "id"],
  ["role", "name"],
  ["agent", "id"],
];
const SUGGESTIONS = 100;

export function explainPage(_signal, query) {
  const answer = h("div.stack", { id: "explanation", "aria-live": "polite" });
  const inputs = SUBJECTS.map(([name]) =>
    textInput({ name, value: query.get(name), list: `${name}s` }),
  );
  let latest = 0;

  async function ask() {
    const turn = ++latest;
    const subject = inputs.map(({ name, value }) => [name, value]).filter(([, value]) => value);
    history.replaceState(null, "", `#explain?${new URLSearchParams(subject)}`);
    if (!subject.length)
      return show(
        answer,
        h("p.empty", "Name a framework, a role or an agent, or any mix of them."),
      );
    show(answer, h("p.empty", "Asking…"));
    const shown = await get("explain", Object.fromEntries(subject)).then(explanation, problem);
    if (turn === latest) show(answer, shown);
  }

  ask();
  const fields = inputs.map((input) => field(title(input.name), input));
  const question = form(
    "form.filters",
    ask,
    fields,
    h("button.primary", "Explain"),
    SUBJECTS.map(suggestions),
  );
  return card("Why does it get, or give, nothing?", {}, question, answer);
}

function suggestions([subject, key]) {
  const list = h("datalist", { id: `${subject}s` });
  const fill = ({ items }) =>
    show(
      list,
      items.map((item) => h("option", { value: item[key] })),
    );
  // The form works without them.
  get(`${subject}s`, { limit: SUGGESTIONS }).then(fill, () => list.remove());
  return list;
}

function explanation({ summary, reasons }) {
  const reason = (item) =>
    h(
      "article.finding.reason",
      { "data-code": item.code },
      h(
        "div",
        h("h3", title(item.code)),
        h("p.muted", count(item.agents, "agent")),
        Object.keys(item.quantities).length > 0 && h("p.muted", quantities(item.quantities)),
      ),
      h(
        "div.stack",
        h("p", item.message),
        item.remedy && h("p", h("strong", "What helps. "), item.remedy),
        involved(item),
      ),
    );
  return [h("p.notice", summary), h("div", reasons.map(reason))];
}
