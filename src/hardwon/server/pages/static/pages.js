// Keys and the choice of theme. Every page works without this file.
"use strict";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Back at the system's theme, the pages follow it again.
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu === except;
}

addEventListener("click", ({ target }) => {
  closeMenus(target.closest(".menu"));
  if (target.closest(".theme")) switchTheme();
});

addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  const isChord = event.ctrlKey || event.metaKey;
  if (event.key === "Escape") {
    closeMenus();
    field?.blur();
  } else if (field) {
    const form = field.closest("form.fields");
    if (isChord && event.key === "Enter") form?.requestSubmit(form.querySelector("button"));
  } else if (!isChord && !event.altKey && !event.repeat) {
    // A key that is held down must not approve one record after another.
    const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (!target) return;
    event.preventDefault();
    target.matches("input, textarea") ? target.focus() : target.click();
  }
});
