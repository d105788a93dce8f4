// The judge's keys, the guide that explains them, and the enlarged picture.

import { seek } from "./seeing.js";

const SEEK_SECONDS = { J: -5, L: 5 };
const byId = (id) => document.getElementById(id);

export function listenForKeys() {
  document.addEventListener("keydown", (event) => {
    const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
    if (!isPlain || document.querySelector("dialog[open]") || !byId("keys").checked) return;
    const key = meantKey(event);
    if (key.startsWith("ARROW") && event.target.matches("audio, video, pre, table")) return; // They seek or scroll.
    if (key in SEEK_SECONDS) return seek(SEEK_SECONDS[key]);
    const button = [...document.querySelectorAll("[aria-keyshortcuts]")].find((each) =>
      each.getAttribute("aria-keyshortcuts").toUpperCase().split(" ").includes(key),
    );
    if (button) {
      event.preventDefault();
      button.click();
    }
  });
}

/** A French keyboard's digits and a Russian one's letters type other signs, so they go by place. */
function meantKey({ key = "", code = "" }) {
  if (key === "?" || key === "؟") return "?";
  const byPlace = code.match(/^(?:Digit|Key)(.)$/)?.[1];
  return (/^[a-z0-9]$/i.test(key) ? key : (byPlace ?? key)).toUpperCase();
}

export function setUpGuide() {
  byId("keys").addEventListener("change", (event) => useKeys(event.target.checked));
  useKeys(setting("keys") !== "false");
}

/** Resolves when the guide is closed. */
export function showGuide() {
  byId("guide").showModal();
  byId("guide").scrollTop = 0;
  return new Promise((resolve) => (byId("guide").onclose = resolve));
}

export function enlarge(image) {
  const enlarged = byId("enlarged");
  const large = enlarged.querySelector("img");
  Object.assign(large, { src: image.src, alt: image.alt }); // Shown until the sharper one loads.
  const sharper = Object.assign(new Image(), { src: `${image.src}?enlarged` });
  sharper.onload = () => large.src === image.src && (large.src = sharper.src);
  enlarged.onclick = (event) => event.detail > 1 || enlarged.close();
  enlarged.showModal();
}

function useKeys(isOn) {
  byId("keys").checked = isOn;
  document.body.classList.toggle("without-keys", !isOn);
  setting("keys", isOn);
}

/** Reads or writes a setting, which a browser that blocks storage simply forgets. */
function setting(name, value) {
  try {
    const key = `${name} ${document.title}`;
    return value === undefined ? localStorage.getItem(key) : localStorage.setItem(key, value);
  } catch {
    return null;
  }
}
