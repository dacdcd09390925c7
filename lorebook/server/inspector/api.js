// Calls to the JSON API, with the key that signing in gave this page.

const handedOver = document.querySelector("meta[name=api-key]");
if (handedOver.content) {
  localStorage.setItem("api-key", handedOver.content);
  history.replaceState(null, "", `/${location.hash}`);
}
handedOver.remove();

async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("api-key")}`, "Content-Type": "application/json" };
  const response = await fetch(`/api${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server has stopped. Run `lorebook ui` to start it again.");
  });
  if (response.status === 401) throw new Error("You are signed out. Run `lorebook ui` for a new link.");
  if (response.ok) return response.json();
  const { error, current } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? response.statusText), { current });
}

export function queryString(values) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === false)));
  return query && `?${query}`;
}

export const get = (path, values = {}) => call("GET", path + queryString(values));

/** If the `revision` in the body is outdated, the error has `current`: the records as they are now. */
export const send = (method, path, body) => call(method, path, { ...body, author: "inspector" });

export const recordPath = (id) => `/records/${encodeURIComponent(id)}`;
