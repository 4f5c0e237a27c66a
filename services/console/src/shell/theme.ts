/** Light or dark. Until someone chooses, it is as their system has it. */

const NAME = "remit/theme";

export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(NAME) ?? "system";
}

export function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(NAME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(NAME);
  else localStorage.setItem(NAME, next);
  applyTheme();
}
