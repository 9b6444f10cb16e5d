import type { Client } from "./client.js";
import { complain } from "./log.js";
import { shared } from "./shared.js";

const MAX_BYTES = 16 << 20;
const BATCH_ITEMS = 100;
const BATCH_BYTES = 512 << 10;
const RETRY_MS = 1000;
/** Rejections that say nothing about the settlements themselves. */
const RETRIED_STATUSES = new Set([401, 403, 408, 429]);

/**
 * Delivers settlements in order, and keeps each until the service has taken it. Their ids make a repeat harmless.
 * It holds 16 MB in memory; past that, new ones are dropped and logged.
 */
export class Outbox {
  readonly #client: Client;
  readonly #queue: string[] = [];
  #bytes = 0;
  #delivered = 0;
  #sending: Promise<boolean> | undefined;
  #retry: NodeJS.Timeout | undefined;

  constructor(client: Client) {
    this.#client = client;
  }

  add(settlement: object): void {
    const item = JSON.stringify(settlement);
    const bytes = bytesOf(item);
    if (this.#bytes + bytes > MAX_BYTES) {
      complain("The queue of unreported spend is full. Further calls go uncounted until the service is back.");
      return;
    }
    this.#queue.push(item);
    this.#bytes += bytes;
    if (!this.#retry) void this.flush();
  }

  /** Resolves when all that is now queued has been delivered, or the service has failed once. */
  async flush(): Promise<void> {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    const goal = this.#delivered + this.#queue.length;
    while (this.#delivered < goal) {
      if (!(await (this.#sending ??= this.#sendBatch()))) return;
    }
  }

  async #sendBatch(): Promise<boolean> {
    const batch = nextBatch(this.#queue);
    const taken = await deliver(this.#client, batch);
    this.#sending = undefined;
    if (taken) {
      this.#delivered += batch.length;
      for (const item of this.#queue.splice(0, batch.length)) this.#bytes -= bytesOf(item);
    } else {
      this.#retry = setTimeout(() => void this.flush(), RETRY_MS).unref();
    }
    return taken;
  }
}

/** Returns as many of the first settlements as one request may carry. */
export function nextBatch(settlements: string[]): string[] {
  let bytes = 0;
  return settlements.slice(0, BATCH_ITEMS).filter((item, i) => (bytes += bytesOf(item)) <= BATCH_BYTES || i === 0);
}

/** Posts settlements, and returns whether the service is done with them. */
export async function deliver(client: Client, batch: string[]): Promise<boolean> {
  // This goes past the breaker, so that the queue finds out when the service is back, and no visitor has to.
  const reply = await client.attempt("settle", `[${batch.join(",")}]`);
  if (!reply || RETRIED_STATUSES.has(reply.status)) return false;
  if (reply.problem === undefined || batch.length === 1) return true;
  // One bad item fails its whole batch. Halving finds it, and saves the rest.
  const half = batch.length >> 1;
  return (await deliver(client, batch.slice(0, half))) && deliver(client, batch.slice(half));
}

// Workers have no Buffer.
const bytesOf = (text: string) => new TextEncoder().encode(text).length;

const outboxes = () => shared("outboxes", () => new Map<Client, Outbox>());

export function outboxOf(client: Client): Outbox {
  const outbox = outboxes().get(client) ?? new Outbox(client);
  outboxes().set(client, outbox);
  return outbox;
}

export async function flushOutboxes(): Promise<void> {
  const reachable = [...outboxes()].filter(([client]) => !client.tripped);
  await Promise.all(reachable.map(([, outbox]) => outbox.flush()));
}
