// What the judge has seen of a task. No answer is taken about a picture that has not loaded, a
// recording that has not played, or an item that has not been on the screen.

const RETRY = 1_500;
const GLIMPSE = 70; // Pixels of a card, which show its first line.

let stage;
let lastPlayed;
let onScreen = new Set();

/** Starts watching the task that has just been put on the stage. */
export function watch(element) {
  stage = element;
  onScreen = new Set();
  lastPlayed = null;
  retry();
  look();
}

/** Returns what the judge must do before answering, or "" if nothing. */
export function notYetSeen() {
  const all = (selector) => [...stage.querySelectorAll(selector)];
  if (all("img").some((image) => !image.naturalWidth) || all("audio, video").some((each) => each.error)) {
    return "Something has not loaded yet. If it never does, press Report.";
  }
  if (all("video").some(lacksPicture)) return "This browser cannot show a video here. Use another one, or press Report.";
  const unplayed = all("audio, video").find((each) => !each.played.length);
  if (unplayed) return "Play each recording before you answer.";
  look();
  const below = parts().find((part) => !onScreen.has(part));
  below?.scrollIntoView({ block: "start" });
  if (below) onScreen.add(below);
  return below ? "There was more below. Look at it, and then answer." : "";
}

export function togglePlaying(button) {
  const players = [...button.closest(".card").querySelectorAll("audio, video")];
  const own = button.parentElement.firstElementChild;
  // A card's key reaches its first button, so that one goes on to the recordings not yet played.
  const unplayed = own.played.length ? players.find((each) => !each.played.length) : null;
  const chosen = players.find((each) => !each.paused) ?? unplayed ?? own;
  chosen.scrollIntoView({ block: "nearest" });
  if (chosen.paused) chosen.play().catch(() => {}); // A failure shows as its `error`.
  else chosen.pause();
}

export function seek(seconds) {
  if (lastPlayed) lastPlayed.currentTime += seconds;
}

/** A browser that knows a video's sound but not its picture plays the sound, and gives no error. */
function lacksPicture(file) {
  return file.videoWidth === 0 && file.readyState >= file.HAVE_METADATA;
}

function parts() {
  return [...stage.querySelectorAll(".card, .values")];
}

function look() {
  if (!stage) return;
  const fold = Math.min(stage.querySelector(".choices")?.getBoundingClientRect().top ?? innerHeight, innerHeight);
  for (const part of parts()) {
    const { top, height } = part.getBoundingClientRect();
    if (top + Math.min(GLIMPSE, height - 1) <= fold) onScreen.add(part);
  }
  stage.classList.toggle("has-more", parts().some((part) => part.getBoundingClientRect().bottom > fold + 1));
}

function retry() {
  for (const file of stage?.querySelectorAll("img, audio, video") ?? []) {
    const hasFailed = file.matches("img") ? file.complete && !file.naturalWidth : Boolean(file.error);
    file.parentElement.classList.toggle("failed", hasFailed);
    file.parentElement.classList.toggle("no-picture", lacksPicture(file));
    if (hasFailed) file.src += "";
  }
}

document.addEventListener("play", ({ target }) => {
  lastPlayed = target;
  for (const other of stage.querySelectorAll("audio, video")) if (other !== target) other.pause();
}, true);
for (const name of ["load", "loadedmetadata"]) {
  document.addEventListener(name, ({ target }) => target.parentElement?.classList.remove("failed"), true);
}
addEventListener("scroll", look);
addEventListener("resize", look);
setInterval(retry, RETRY);
