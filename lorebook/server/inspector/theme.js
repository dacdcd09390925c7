// Light or dark: the system's choice, until the button overrides it.

const { style } = document.documentElement;
style.colorScheme = localStorage.getItem("theme") ?? "";

export function switchTheme() {
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
  localStorage.setItem("theme", style.colorScheme);
}
