import type { Verdict } from "./client.js";

const HOUR_MS = 3_600_000;
const MAX_REMEMBERED = 1000;
const REMEMBER_MS = 300_000;

/** What crawlers or jobs may do without the service: a token bucket that holds one hour's allowance. */
export class Trickle {
  readonly #perHour: number;
  /** When each path was last admitted, oldest first. */
  readonly #admitted = new Map<string, number>();
  #tokens: number;
  #filledAt = -Infinity;

  constructor(perHour: number) {
    this.#perHour = perHour;
    this.#tokens = perHour;
  }

  /**
   * Whether a path was admitted in the last five minutes, and so needs no token: its page is most likely cached,
   * and a load balancer's health check must not fail because Cupo did.
   */
  recalls(now: number, path: string): boolean {
    return now - (this.#admitted.get(path) ?? -Infinity) < REMEMBER_MS;
  }

  /** Takes one token, unless it recalls the path. */
  take(now: number, path?: string): Verdict {
    if (path !== undefined && this.recalls(now, path)) return { allowed: true };
    const earned = (Math.min(now - this.#filledAt, HOUR_MS) * this.#perHour) / HOUR_MS;
    this.#tokens = Math.min(this.#perHour, this.#tokens + earned);
    this.#filledAt = now;
    if (this.#tokens < 1) return { allowed: false, reason: "unreachable", retry_after: 60 };
    this.#tokens--;
    return { allowed: true };
  }

  remember(now: number, path: string): void {
    this.#admitted.delete(path);
    this.#admitted.set(path, now);
    if (this.#admitted.size > MAX_REMEMBERED) this.#admitted.delete(this.#admitted.keys().next().value!);
  }
}
