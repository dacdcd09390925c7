// What the hub adds to the inspector: signing in with a token, and the choice of repository.

import { button, byId, el, options } from "./dom.js";
import { render } from "./vendor/preact.js";

const COOKIE = "lorebook-repository";

function choose(name) {
  document.cookie = `${COOKIE}=${name}; path=/; samesite=strict`;
  location.replace("/");
}

function offerSignIn(cause) {
  function onsubmit(event) {
    event.preventDefault();
    localStorage.setItem("api-key", event.target.elements.token.value.replace(/[^!-~]/g, ""));
    location.reload();
  }
  const field = el("input", {
    name: "token",
    type: "password",
    "aria-label": "Token",
    placeholder: "Token",
    required: true,
  });
  const dialog = document.body.appendChild(document.createElement("dialog"));
  render(
    el("form", { onsubmit }, el("h1", "Lorebook hub"), el("p", cause), field, " ", el("button", "Sign in")),
    dialog,
  );
  dialog.showModal();
}

function offerRepositories({ name, repos }) {
  const chosen = document.cookie.match(`${COOKIE}=([^;]*)`)?.[1];
  if (repos.length && !repos.includes(chosen) && navigator.cookieEnabled) return choose(repos[0]);
  const picker = { "aria-label": "Repository", value: chosen, onchange: ({ target }) => choose(target.value) };
  function leave() {
    localStorage.removeItem("api-key");
    choose("");
  }
  const choices = options(repos.map((each) => [each, each]));
  render([el("select", picker, choices), button(`Sign out ${name}`, leave, { class: "quiet" })], byId("account"));
}

const token = localStorage.getItem("api-key");
const response = await fetch("/api/hub/me", { headers: { Authorization: `Bearer ${token}` } });
if (response.ok) offerRepositories(await response.json());
if (response.status === 401) offerSignIn(token ? "That token is unknown or revoked." : "Paste your token.");
