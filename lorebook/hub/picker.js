// What the hub adds to the inspector: signing in with a token, and the choice of repository.

import { el } from "./dom.js";

const COOKIE = "lorebook-repository";

function choose(name) {
  document.cookie = `${COOKIE}=${name}; path=/; samesite=strict`;
  location.replace("/");
}

function offerSignIn(cause) {
  const [field, button] = [el("input"), el("button", "Sign in")];
  Object.assign(field, { type: "password", ariaLabel: "Token", placeholder: "Token", required: true });
  const form = el("form", el("h1", "Lorebook hub"), el("p", cause), field, " ", button);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    localStorage.setItem("api-key", field.value.replace(/[^!-~]/g, ""));
    location.reload();
  });
  const dialog = el("dialog", form);
  document.body.append(dialog);
  dialog.showModal();
}

function offerRepositories({ name, repos }) {
  const chosen = document.cookie.match(`${COOKIE}=([^;]*)`)?.[1];
  if (repos.length && !repos.includes(chosen) && navigator.cookieEnabled) return choose(repos[0]);
  const picker = el("select", ...repos.map((each) => new Option(each, each, false, each === chosen)));
  picker.ariaLabel = "Repository";
  picker.addEventListener("change", () => choose(picker.value));
  const leave = el("button.quiet", `Sign out ${name}`);
  leave.addEventListener("click", () => {
    localStorage.removeItem("api-key");
    choose("");
  });
  document.querySelector("header nav").after(picker, leave);
}

const token = localStorage.getItem("api-key");
const response = await fetch("/api/hub/me", { headers: { Authorization: `Bearer ${token}` } });
if (response.ok) offerRepositories(await response.json());
if (response.status === 401) offerSignIn(token ? "That token is unknown or revoked." : "Paste your token.");
