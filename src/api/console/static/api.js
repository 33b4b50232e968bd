// Calls to the server. Paths are relative, so the console also works under a proxy's prefix.

import { askForToken, token } from "./token.js";

const PATIENCE_MS = 30_000;

/** `status` is 0 if no reply came. */
export class ApiError extends Error {
  constructor(status, detail) {
    super(detail[0].toUpperCase() + detail.slice(1));
    this.status = status;
  }
}

async function send(path, query, init) {
  const given = Object.entries(query).filter(([, value]) => value);
  const url = given.length ? `v1/${path}?${new URLSearchParams(given)}` : `v1/${path}`;
  const sent = token();
  const headers = { ...init.headers, ...(sent && { Authorization: `Bearer ${sent}` }) };
  let response, text;
  try {
    response = await fetch(url, {
      ...init,
      headers,
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The server does not answer.");
  }
  if (response.ok) return JSON.parse(text);
  if (response.status === 401) {
    const why = sent ? "The server does not accept that token." : "This server needs a token.";
    if (token() !== sent || (await askForToken(why, init.method === "POST")))
      return send(path, query, init);
    throw new ApiError(401, `${why} Choose Token, above, to enter one.`);
  }
  const isProblem = response.headers.get("Content-Type") === "application/problem+json";
  throw new ApiError(
    response.status,
    isProblem ? JSON.parse(text).detail : `The server answered ${response.status}.`,
  );
}

export const get = (path, query = {}) => send(path, query, {});

/** With `version`, it applies only if the configuration is still at that version. */
export const post = (path, body, { version, ...query } = {}) =>
  send(path, query, {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(version && { "If-Match": `"${version}"` }) },
  });

export async function getAll(path) {
  let [items, after] = [[], null];
  do {
    const page = await get(path, { limit: 10_000, after });
    [items, after] = [items.concat(page.items), page.next];
  } while (after);
  return items;
}
