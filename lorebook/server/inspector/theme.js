// Light or dark: the system's choice, until the button overrides it.

import { byId } from "./dom.js";

export function offerThemes() {
  const { style } = document.documentElement;
  style.colorScheme = localStorage.getItem("theme") ?? "";
  byId("theme").addEventListener("click", () => {
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
    localStorage.setItem("theme", style.colorScheme);
  });
}
