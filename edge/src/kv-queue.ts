import type { Client } from "./client.js";
import { deliver, nextBatch } from "./outbox.js";

const MAX_CHARACTERS = 8 << 20;
const RETRY_MS = 2000;

/**
 * The calls that the Worker granted by itself, kept in memory until the service has taken them. Unlike an Outbox it
 * has no timer, which a Worker would lose with its request: later requests flush it.
 */
export class Queue {
  readonly #client: Client;
  readonly #calls = new Map<string, { cost: number; settlement: string }>();
  #characters = 0;
  #flushedAt = -Infinity;

  constructor(client: Client) {
    this.#client = client;
  }

  /** Whether a further grant could not be counted. */
  get full(): boolean {
    return this.#characters >= MAX_CHARACTERS;
  }

  costOf(key: string): number | undefined {
    return this.#calls.get(key)?.cost;
  }

  add(key: string, cost: number, call: object): void {
    const settlement = JSON.stringify(call);
    this.#calls.set(key, { cost, settlement });
    this.#characters += settlement.length;
  }

  /** Like `flush`, but leaves it to a flush that has just begun. */
  async nudge(): Promise<void> {
    if (performance.now() - this.#flushedAt >= RETRY_MS) await this.flush();
  }

  /** Resolves when the queue is empty, or the service has failed once. Ids make it harmless if two flushes overlap. */
  async flush(): Promise<void> {
    while (this.#calls.size > 0 && !this.#client.tripped) {
      this.#flushedAt = performance.now();
      const waiting = [...this.#calls];
      const batch = nextBatch(waiting.map(([, { settlement }]) => settlement));
      if (!(await deliver(this.#client, batch))) return;
      for (const [key, { settlement }] of waiting.slice(0, batch.length)) {
        if (this.#calls.delete(key)) this.#characters -= settlement.length;
      }
    }
  }
}
