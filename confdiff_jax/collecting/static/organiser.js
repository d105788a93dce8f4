// Keeps the organiser's page fresh, and sends its forms without leaving it.

const REFRESH = 3_000;
const byId = (id) => document.getElementById(id);
const shown = new Map(); // Each live part's HTML, so that only what changed is replaced.
let requests = 0;

async function load(form) {
  const number = ++requests;
  try {
    const response = await fetch(".", form && { method: "POST", body: new URLSearchParams(form) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!page.getElementById("standing")) throw new Error(response.statusText);
    if (number === requests) update(page); // A slow reply must not replace a newer one.
    if (form) byId("remark").textContent = page.getElementById("remark").textContent;
    byId("offline").textContent = "";
    return response.ok;
  } catch {
    byId("offline").textContent ||= "The server has stopped or cannot use its files, so this page may be out of date. See its terminal.";
    return false;
  }
}

function update(page) {
  const focused = document.activeElement.id;
  for (const part of page.querySelectorAll("[data-live]")) {
    if (shown.get(part.id) === part.innerHTML) continue;
    shown.set(part.id, part.innerHTML);
    byId(part.id).replaceChildren(...part.childNodes);
  }
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

async function copy(link) {
  try {
    await navigator.clipboard.writeText(link);
    byId("remark").textContent = "The link is copied.";
    setTimeout(() => (byId("remark").textContent = ""), REFRESH);
  } catch {
    prompt("Copy this link:", link); // Over plain HTTP, a page may not use the clipboard.
  }
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  if (button.getAttribute("aria-disabled") === "true") return;
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  if (await load(new FormData(form, button))) form.reset();
});

document.addEventListener("click", ({ target }) => {
  if (target.dataset.copy) copy(byId(target.dataset.copy).href);
});

for (const part of document.querySelectorAll("[data-live]")) shown.set(part.id, part.innerHTML);
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH));
  if (!document.hidden) await load();
}
