import { complain } from "./log.js";
import { Trickle } from "./trickle.js";

/** As much of a KV binding as the Worker uses. */
export interface Namespace {
  list(options: { prefix: string; cursor?: string }): Promise<{ keys: { name: string }[]; list_complete: boolean; cursor?: string }>;
  get(key: string, options: { cacheTtl: number }): Promise<string | null>;
}

/** The room that a spender had, and the refusal beyond it. It says nothing of the time after `until`. */
export interface Prospect {
  room: number;
  until: string;
  reason: string;
  limit: string;
  retry_after: number;
}

type Prospects = ReadonlyMap<string, Prospect>;

/** What the service would have answered, at the time `at`. */
export interface Verdicts {
  at: number;
  shadow: boolean;
  /** By provider, then by "person" or budget key. */
  calls: ReadonlyMap<string, Prospects>;
  /** The first family that matches a path applies. Its prospects are by group of crawlers. */
  pages: { pattern: RegExp; groups: Prospects }[];
  /** The lower-case name and the group of each crawler that the service saw lately, longest name first. */
  crawlers: [string, string][];
}

const FORMAT = 1;
const NODE_PREFIX = "cupo:node:";
/** Each node's key holds what it knew of the others, so the last few to start are enough. */
const NODES_READ = 3;
const PATIENCE_MS = 2000;

/**
 * The verdicts in Workers KV. It is read only while the service is unreachable, and less often the longer that
 * lasts, because the reads and lists come out of the account's quota. If KV fails, the last copy stays.
 */
export class Copy {
  #verdicts: Verdicts | undefined;
  #keys: string[] = [];
  #outageSince: number | undefined;
  #reading: Promise<void> | undefined;
  readonly #reads = new Pace(2000, 60_000, 60);
  readonly #lists = new Pace(5000, 3_600_000, 6);

  /** Notes that the service has answered, so that the next outage starts with a new look. */
  outdate(): void {
    this.#outageSince = undefined;
  }

  async verdicts(namespace: Namespace, now: number): Promise<Verdicts | undefined> {
    const since = (this.#outageSince ??= now);
    if (this.#reads.due(now, since)) {
      const reading = (this.#reading = this.#read(namespace, this.#lists.due(now, since)));
      await patiently(reading);
      if (this.#reading === reading) this.#reading = undefined;
    } else if (this.#reading) {
      await patiently(this.#reading);
    }
    return this.#verdicts;
  }

  async #read(namespace: Namespace, listFirst: boolean): Promise<void> {
    if (listFirst) this.#keys = (await newestKeys(namespace).catch(report)) ?? this.#keys;
    const copies = await Promise.all(this.#keys.map((key) => namespace.get(key, { cacheTtl: 30 }).then(parse).catch(report)));
    for (const copy of copies) {
      if (copy && copy.at > (this.#verdicts?.at ?? 0)) this.#verdicts = copy;
    }
  }
}

/** Spaces calls by how long the outage has lasted, and caps them by the hour for a service that comes and goes. */
class Pace {
  readonly #shortestMs: number;
  readonly #longestMs: number;
  readonly #allowance: Trickle;
  #last = -Infinity;

  constructor(shortestMs: number, longestMs: number, perHour: number) {
    this.#shortestMs = shortestMs;
    this.#longestMs = longestMs;
    this.#allowance = new Trickle(perHour);
  }

  due(now: number, outageSince: number): boolean {
    const lasted = this.#last - outageSince;
    const wait = lasted < 0 ? 0 : Math.min(Math.max(lasted, this.#shortestMs), this.#longestMs);
    if (now - this.#last < wait || !this.#allowance.take(now).allowed) return false;
    this.#last = now;
    return true;
  }
}

/** Each request keeps its own timer: the one that started the work may be cancelled, and take the work with it. */
async function patiently(work: Promise<void>): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  await Promise.race([work, new Promise((resolve) => (timer = setTimeout(resolve, PATIENCE_MS)))]);
  clearTimeout(timer);
}

function report(error: unknown): undefined {
  complain(`Cannot read the verdicts in Workers KV (${String(error)}). Using the last copy, or else the outage policy.`, "kv");
}

async function newestKeys(namespace: Namespace): Promise<string[]> {
  const keys: string[] = [];
  for (let cursor: string | undefined, complete = false; !complete; ) {
    const page = await namespace.list({ prefix: NODE_PREFIX, cursor });
    keys.push(...page.keys.map(({ name }) => name));
    ({ cursor, list_complete: complete } = page);
  }
  return keys.slice(-NODES_READ);
}

/** Throws on a value of another shape. Returns nothing for a key that has gone, or whose node published no verdicts. */
function parse(text: string | null): Verdicts | undefined {
  if (text === null) return undefined;
  const { format, at, verdicts } = JSON.parse(text);
  if (format !== FORMAT) throw new Error("a value is of another format; deploy the Worker of the service's version");
  if (!verdicts) return undefined;
  const { shadow, calls, pages, patterns, crawlers } = verdicts;
  return {
    at: Date.parse(at),
    shadow: shadow === true,
    calls: new Map(Object.entries<object>(calls).map(([provider, prospects]) => [provider, prospectsOf(prospects)])),
    pages: patterns.map((source: string, i: number) => ({ pattern: new RegExp(source), groups: prospectsOf(pages[i].groups) })),
    crawlers: Object.entries<string>(crawlers).toSorted(([a], [b]) => b.length - a.length),
  };
}

function prospectsOf(table: object): Prospects {
  return new Map(Object.entries(table).filter(([, prospect]) => typeof prospect.room === "number"));
}
