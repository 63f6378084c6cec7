// Keys, pasting and the choice of theme. Every page works without this file.
"use strict";

// Nobody reads a record in less than this, so a key that comes again sooner was pressed twice.
const DOUBLE_PRESS_MS = 300;
// What is searched for goes into the address, of which proxies commonly take 8,192 bytes.
const LONGEST_SEARCH = 2400;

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

// The next record may be on the screen by the second press, so the first is remembered across pages.
function isSecondPress(key) {
  const since = Date.now() - Number(sessionStorage.getItem(`pressed ${key}`));
  sessionStorage.setItem(`pressed ${key}`, Date.now());
  return since < DOUBLE_PRESS_MS;
}

// One change at a time: a second click or key before the answer comes is dropped.
addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.elements.version) return;
  if (form.dataset.sent) event.preventDefault();
  form.dataset.sent = "yes";
  // Should the answer never come, the form can be sent again.
  setTimeout(() => delete form.dataset.sent, 5000);
});

// An error stands at either end of a long output.
addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  if (event.target.type !== "search" || text.length <= LONGEST_SEARCH) return;
  event.preventDefault();
  event.target.value = `${text.slice(0, LONGEST_SEARCH / 2)} ${text.slice(-LONGEST_SEARCH / 2)}`.replace(/\s+/g, " ");
});

// A briefing that was too long for an address: Back then leads to the empty form, not to the browser's error.
addEventListener("DOMContentLoaded", () => {
  if (document.querySelector("[data-posted]")) history.replaceState(null, "", location.href);
});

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
    if (target.matches("button") && isSecondPress(event.key)) return;
    target.matches("input, textarea") ? target.focus() : target.click();
  }
});
