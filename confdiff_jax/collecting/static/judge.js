// The judge's page. The server decides what is asked and renders it. This shows the task, sends
// the answer, and moves on only once the server says that the answer is on disk.

import { enlarge, listenForKeys, setUpGuide, showGuide } from "./controls.js";
import { notYetSeen, togglePlaying, watch } from "./seeing.js";
import { CLOSED, UNKNOWN_TASK, send, wait } from "./sending.js";

const CONFIRMATION = 200; // The chosen button stays lit this long.
const FIRST_LOOK = 350; // Nobody judges a task sooner, so such a press was meant for the last one.
const SLOW = 1_500;
const REMARK = 6_000;
const POLL = 5_000;
const SET = 50; // Where no end is in sight, the bar shows a set of this many.

const byId = (id) => document.getElementById(id);
const stage = byId("stage");

let state = { tasks: [], last: null, answered: null };
let views = new Map(); // By task id. The next task's pictures load while this one is judged.
let isBusy = false;
let isSendingAnswer = false;
let shownAt = 0;
let remarkTimer;

async function answer(value, button, more = {}) {
  const [task] = state.tasks;
  if (isBusy || !task) return;
  const unseen = value !== null && notYetSeen();
  if (unseen) return remark(unseen);
  const seconds = (performance.now() - shownAt) / 1000;
  await busy(async () => {
    isSendingAnswer = true;
    button?.classList.add("chosen");
    const content = { attempt: task.attempt, answer: value, seconds, ...more };
    const [{ reply, hadTrouble }] = await Promise.all([
      request(`tasks/${task.id}/answer`, content, "Your answer will be sent again"),
      wait(CONFIRMATION),
    ]);
    isSendingAnswer = false;
    button?.classList.remove("chosen");
    if (reply === CLOSED) {
      // After a failed try, the answer may have arrived and only its reply been lost.
      return showClosed(`Your last answer ${hadTrouble ? "may not have been" : "was not"} saved.`);
    }
    if (reply === UNKNOWN_TASK) {
      await refresh();
      return remark("That answer was not saved: the study no longer has that task.");
    }
    show(reply);
    if (!reply.is_stored) remark("That answer was not saved: the task had been answered or undone in another tab.");
    else if ("broken" in more) remark("Reported. You will not see that item again.");
    else if (hadTrouble) remark("Connected again. Your answer is saved.");
  });
}

async function undo() {
  if (isBusy || !state.last) return;
  await busy(async () => {
    let { reply } = await request("next", {}); // Another tab may have a later answer.
    const last = reply.last;
    if (last) ({ reply } = await request(`tasks/${last.id}/undo`, { attempt: last.attempt }));
    if (reply === UNKNOWN_TASK) return refresh();
    show(reply);
    if (last && state.tasks[0]?.id === last.id) remark("Undone. Here it is again.");
  });
}

async function refresh() {
  show((await request("next", {})).reply);
}

/** Takes no other input during the work, nor until the judge has had a look at what follows it. */
async function busy(work) {
  isBusy = true;
  stage.setAttribute("aria-busy", "true");
  remark("");
  await work();
  await wait(FIRST_LOOK);
  stage.removeAttribute("aria-busy");
  isBusy = false;
}

/** Sends one request until the server replies. While that drags on, the buttons are disabled. */
async function request(path, content, what = "Trying again") {
  let hadTrouble = false;
  const slow = setTimeout(() => hadTrouble || trouble("Still working… Keep this page open."), SLOW);
  const reply = await send(path, content, (cause) => {
    hadTrouble = true;
    trouble(`${cause} ${what}: keep this page open.`);
  });
  clearTimeout(slow);
  trouble("");
  return { reply, hadTrouble };
}

function show(reply) {
  if (reply === CLOSED) return showClosed("");
  const before = state.answered;
  state = reply;
  views = new Map(state.tasks.map((task) => [task.id, views.get(task.id) ?? render(task)]));
  const [task] = state.tasks;
  stage.replaceChildren(task ? views.get(task.id) : ending());
  if (!task && !state.completion) awaitNews(state);
  showProgress(before);
  begin();
}

/** With nothing to judge, quietly asks whether the organiser has added items or a code. */
async function awaitNews(known) {
  while (state === known) {
    await wait(POLL);
    if (document.hidden || state !== known) continue;
    const reply = await send("next", {}, () => {});
    const isNews = JSON.stringify(reply) !== JSON.stringify(known);
    if (isNews && state === known && !isBusy) await busy(() => show(reply));
  }
}

function showClosed(lastAnswer) {
  state = { tasks: [], last: null, answered: state.answered };
  stage.replaceChildren(byId("closed").content.cloneNode(true));
  byId("last-answer").textContent = lastAnswer;
  begin();
}

function render(task) {
  const holder = document.createElement("div");
  holder.innerHTML = task.html; // The server's template has escaped the items.
  return holder.firstElementChild;
}

function ending() {
  const view = byId(state.is_paused ? "paused" : state.is_complete ? "finished" : "unfinished").content.cloneNode(true);
  if (state.completion) {
    const [tag, property] = state.completion_is_address ? ["a", "href"] : ["code", "textContent"];
    view.querySelector(tag)[property] = state.completion;
    view.querySelector(tag).parentElement.hidden = false;
  }
  return view;
}

/** Starts the clock, and puts a screen reader and the Tab key at the top of the task. */
function begin() {
  shownAt = performance.now();
  enableButtons();
  scrollTo(0, 0);
  watch(stage);
  if (!byId("guide").open) focusQuestion();
}

function focusQuestion() {
  stage.querySelector("h1")?.focus({ preventScroll: true });
}

/** Shows the guide. The task's clock stands still meanwhile, and the judge keeps their place. */
async function help() {
  const openedAt = performance.now();
  await showGuide();
  shownAt += performance.now() - Math.max(openedAt, shownAt);
  focusQuestion();
}

function enableButtons() {
  const isStalled = Boolean(byId("trouble").textContent);
  byId("undo").disabled = isStalled || !state.last;
  byId("skip").disabled = byId("report").disabled = isStalled || !state.tasks.length;
  for (const button of stage.querySelectorAll("[data-answer]")) button.disabled = isStalled;
}

function showProgress(before) {
  const { answered, quota, share_done: share } = state;
  const endsASet = share === null && answered > 0 && answered % SET === 0;
  byId("progress").value = share ?? (endsASet ? 1 : (answered % SET) / SET);
  const outOf = quota && answered <= quota ? `of ${quota.toLocaleString("en")}` : "answered";
  byId("answered").textContent = `${answered.toLocaleString("en")} ${outOf}`;
  if (endsASet && before === answered - 1) remark(`That makes ${answered}. Thank you! A good moment for a break.`);
}

function trouble(text) {
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
  enableButtons();
}

function remark(text) {
  byId("remark").textContent = text;
  clearTimeout(remarkTimer);
  if (text) remarkTimer = setTimeout(() => remark(""), REMARK);
}

function askWhichIsBroken() {
  if (isBusy) return;
  byId("broken").classList.toggle("single", Boolean(stage.querySelector(".single")));
  byId("broken").showModal();
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button || event.detail > 1) return; // A double click must not answer the next task too.
  const { answer: value, broken, play } = button.dataset;
  if (value) answer(Number(value), button);
  else if (broken) answer(null, null, { broken: Number(broken) });
  else if (play !== undefined) togglePlaying(button);
  else if (button.id === "skip") answer(null, button);
  else if (button.id === "undo") undo();
  else if (button.id === "report") askWhichIsBroken();
  else if (button.id === "help") help();
  else if (button.matches(".picture")) enlarge(button.querySelector("img"));
});

addEventListener("beforeunload", (event) => isSendingAnswer && event.preventDefault());
listenForKeys();
setUpGuide();
await busy(async () => {
  await refresh();
  if (state.tasks.length && !state.answered && !state.last) help();
});
