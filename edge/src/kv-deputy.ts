import { mayBePerson } from "./browser.js";
import type { Client, Verdict } from "./client.js";
import { Copy, type Namespace, type Prospect, type Verdicts } from "./kv-copy.js";
import { Queue } from "./kv-queue.js";
import { shared } from "./shared.js";

/** The body of /allow. */
export interface Ask {
  provider: string;
  cost?: number;
  url?: string;
  id?: string;
  class?: string;
  job?: string;
  user_agent?: string;
  team?: string;
  partial?: boolean;
}

/** The reply to /allow. `source` tells a client that the service has not seen the call. */
export interface Answer extends Verdict {
  granted: number;
  class: string;
  basis: string;
  degraded: true;
  source: "kv" | "outage";
  remaining?: number;
  resets_at?: string;
}

/** A prospect that still holds, and the name under which this instance counts against it. */
interface Claim extends Prospect {
  counter: string;
}

/**
 * Answers for the service while it is unreachable, from the verdicts that it left in KV. They only ever tighten
 * the outage policy for calls and cold pages: instances cannot see each other, so each keeps to its trickle too.
 */
export class Deputy {
  readonly queue: Queue;
  readonly #client: Client;
  readonly #copy = new Copy();
  /** What this instance has granted since the service last answered. */
  readonly #granted = new Map<string, number>();

  constructor(client: Client) {
    this.#client = client;
    this.queue = new Queue(client);
  }

  /** Notes that the service has answered, and hands it the spend that it has missed. */
  relieve(): Promise<void> {
    this.#copy.outdate();
    this.#granted.clear();
    return this.queue.nudge();
  }

  async verdicts(namespace: Namespace | undefined, now: number): Promise<Verdicts | undefined> {
    return namespace && this.#copy.verdicts(namespace, now);
  }

  /** Judges a crawler's visit. Without verdicts it returns nothing. */
  visit(verdicts: Verdicts | undefined, path: string, userAgent: string, now: number): Verdict | undefined {
    if (!verdicts) return undefined;
    const { crawler } = this.#client.trickle;
    const page = normalize(path);
    const family = verdicts.pages.find(({ pattern }) => pattern.test(page));
    if (!family || verdicts.shadow || crawler.recalls(performance.now(), path)) return { allowed: true };
    const claims = holding([["pages", family.groups.get(groupOf(verdicts, userAgent))]], now);
    return { ...this.#take(claims, 1, "crawler", now), age: ageOf(verdicts, now) };
  }

  /** Judges a call, and queues what it grants. */
  allow(verdicts: Verdicts | undefined, ask: Ask, now: number): Answer {
    const id = ask.id || crypto.randomUUID();
    const key = JSON.stringify([ask.provider, ask.team, id]);
    const [spender, basis] = attribute(ask);
    const claims = verdicts ? claimsOf(verdicts, ask, spender, now) : [];
    let granted = this.queue.costOf(key);
    let verdict: Verdict = { allowed: true };
    if (granted === undefined) {
      // Only the service can price a URL. Here it weighs one unit.
      const cost = ask.cost ?? 1;
      const room = Math.min(...claims.map((claim) => this.#room(claim)));
      granted = ask.partial && room >= 1 && room < cost && !verdicts?.shadow ? Math.floor(room) : cost;
      if (granted > 0 && !verdicts?.shadow) verdict = this.#take(claims, granted, spender, now);
      const unpriced = ask.url && ask.cost === undefined;
      if (verdict.allowed) this.queue.add(key, granted, { ...ask, id, partial: undefined, cost: unpriced ? undefined : granted, at: new Date(now) });
    }
    const [tightest] = claims.toSorted((a, b) => this.#room(a) - this.#room(b));
    return {
      ...verdict,
      granted: verdict.allowed ? granted : 0,
      class: spender,
      basis,
      remaining: tightest && this.#room(tightest),
      resets_at: tightest?.until,
      degraded: true,
      source: verdicts ? "kv" : "outage",
      age: verdicts && ageOf(verdicts, now),
    };
  }

  /** Amounts are exact to a thousandth, as the service's are. */
  #room({ room, counter }: Claim): number {
    return Math.max(0, Math.round((room - (this.#granted.get(counter) ?? 0)) * 1000) / 1000);
  }

  #take(claims: Claim[], cost: number, spender: Spender, now: number): Verdict {
    const [obstacle] = claims.filter((claim) => this.#room(claim) < cost).toSorted((a, b) => Date.parse(b.until) - Date.parse(a.until));
    if (obstacle) {
      const { reason, limit, retry_after, until } = obstacle;
      return { allowed: false, reason, limit, retry_after: Math.min(retry_after, Math.ceil((Date.parse(until) - now) / 1000)) };
    }
    const verdict = spender === "person" ? { allowed: true } : this.#client.trickle[spender].take(performance.now());
    if (verdict.allowed) {
      for (const { counter } of claims) this.#granted.set(counter, (this.#granted.get(counter) ?? 0) + cost);
    }
    return verdict;
  }
}

export function deputyOf(client: Client): Deputy {
  const deputies = shared("deputies", () => new Map<Client, Deputy>());
  const deputy = deputies.get(client) ?? new Deputy(client);
  deputies.set(client, deputy);
  return deputy;
}

type Spender = "person" | "crawler" | "job";

/** A call known only by its page is a person's: the gate has already rationed the crawlers behind renders. */
function attribute({ job, class: declared, user_agent }: Ask): [Spender, string] {
  if (job) return ["job", "declared"];
  if (declared === "person" || declared === "crawler" || declared === "job") return [declared, "declared"];
  if (user_agent) return [mayBePerson(user_agent) ? "person" : "crawler", "user_agent"];
  return ["person", "assumed"];
}

function claimsOf(verdicts: Verdicts, { provider, job, team, user_agent = "" }: Ask, spender: Spender, now: number): Claim[] {
  const prospects = verdicts.calls.get(provider);
  // A person's room is the provider's ceiling, which everyone's calls use up.
  const named: [string, string][] = [["person", "person"]];
  if (spender === "crawler") named.push(["crawler", `crawler:${groupOf(verdicts, user_agent)}`]);
  if (spender === "job") named.push(["job", "job"], [`job:${job}`, `job:${job}`]);
  if (team) named.push([`team:${team}`, `team:${team}`]);
  return holding(named.map(([counter, key]) => [`${provider}/${counter}`, prospects?.get(key)]), now);
}

function holding(prospects: [string, Prospect | undefined][], now: number): Claim[] {
  return prospects.flatMap(([name, prospect]) =>
    prospect && Date.parse(prospect.until) > now ? [{ ...prospect, counter: `${name} until ${prospect.until}` }] : [],
  );
}

function groupOf({ crawlers }: Verdicts, userAgent: string): string {
  const text = userAgent.toLowerCase();
  return crawlers.find(([name]) => text.includes(name))?.[1] ?? "other";
}

function ageOf({ at }: Verdicts, now: number): number {
  return Math.max(0, Math.round((now - at) / 1000));
}

/** Spells a path as the service's patterns expect: decoded, and without repeated or final slashes. */
function normalize(path: string): string {
  const tidy = path.replace(/\/+/g, "/").replace(/\/$/, "");
  try {
    return decodeURI(tidy);
  } catch {
    return tidy;
  }
}
