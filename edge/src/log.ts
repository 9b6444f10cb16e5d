import { shared } from "./shared.js";

const REPEAT_MS = 60_000;

/** Logs an error, at most once a minute for each topic. Topics must come from a fixed set. */
export function complain(message: string, topic = message): void {
  const logged = shared("logged", () => new Map<string, number>());
  const now = performance.now();
  if (now - (logged.get(topic) ?? -Infinity) < REPEAT_MS) return;
  logged.set(topic, now);
  console.error(`[cupo] ${message}`);
}
