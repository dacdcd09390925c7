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
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response.json();
}

export function queryString(values) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === false)));
  return query && `?${query}`;
}

export const get = (path, values = {}) => call("GET", path + queryString(values));

export const send = (method, path, body = {}) => call(method, path, body);
