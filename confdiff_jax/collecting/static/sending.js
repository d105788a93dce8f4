// Requests that are sent again until the server confirms them. It ignores a repeated one.

const TIMEOUT = 10_000;
const FIRST_PAUSE = 300;
const LONGEST_PAUSE = 3_000;

export const CLOSED = Symbol("The link is closed");
export const UNKNOWN_TASK = Symbol("The server has no such task");

/** Resolves to the server's reply, or to one of those two. Each failure calls onTrouble. */
export async function send(path, content, onTrouble) {
  for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
    try {
      const response = await fetch(path, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(content),
        signal: AbortSignal.timeout(TIMEOUT),
      });
      if (response.ok) return await response.json();
      if (response.headers.get("Confdiff-Link") === "unknown") return CLOSED;
      if (response.headers.get("Confdiff-Task") === "unknown") return UNKNOWN_TASK;
      onTrouble("The server cannot save just now.");
    } catch {
      onTrouble("No connection.");
    }
    await wait(pause);
  }
}

export function wait(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
