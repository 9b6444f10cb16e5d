import { complain } from "./log.js";
import { readSettings, type Env, type Settings } from "./settings.js";
import { shared } from "./shared.js";
import { Trickle } from "./trickle.js";

export type Route = "allow" | "settle" | "visit" | "beacon";

interface RawReply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  text: string;
}

export type Post = (url: string, headers: Record<string, string>, body: string, timeoutMs: number) => Promise<RawReply>;

/** The service's answer to /allow or /visit. */
export interface Verdict {
  allowed: boolean;
  reason?: string;
  limit?: string;
  retry_after?: number;
  /** Set when a Worker answered in the service's place. `age` is that of the verdicts it had from KV, in seconds. */
  source?: "kv" | "outage";
  age?: number;
}

export interface Reply extends RawReply {
  verdict?: Verdict;
  /** Why the service rejected the request itself: a wrong token, an unknown provider. */
  problem?: string;
}

const FAILURES_TO_TRIP = 3;
const TRIPPED_MS = 2000;

/** Talks to the service behind a breaker, and holds what the outage policy needs. */
export class Client {
  readonly settings: Settings;
  readonly trickle: Record<"crawler" | "job", Trickle>;
  /** Resolves once the messages handed to `precede` so far have arrived or failed. */
  caughtUp: Promise<void> = Promise.resolve();
  readonly #post: Post;
  #failures = 0;
  #retryAt = 0;

  constructor(settings: Settings, post: Post) {
    this.settings = settings;
    this.#post = post;
    this.trickle = { crawler: new Trickle(settings.tricklePerHour), job: new Trickle(settings.tricklePerHour) };
  }

  /** Whether the breaker is open, so that `send` will not try the service. */
  get tripped(): boolean {
    return this.#failures >= FAILURES_TO_TRIP && performance.now() < this.#retryAt;
  }

  /** Makes later /allow calls wait for a background message that could change their answer. */
  precede(message: Promise<unknown>): void {
    this.caughtUp = Promise.allSettled([this.caughtUp, message]).then(() => {});
  }

  /** Like `attempt`, but gives up at once while the breaker is open. */
  async send(route: Route, body: string, headers?: Record<string, string>): Promise<Reply | undefined> {
    if (this.tripped) return undefined;
    // If this call is the breaker's trial, others need not wait with it.
    this.#retryAt = performance.now() + TRIPPED_MS;
    return this.attempt(route, body, headers);
  }

  /**
   * Posts to the service, and returns nothing if it is unreachable. This is the one place which decides that:
   * a timeout, a network error, a 5xx and a reply that is not Cupo's all count alike.
   */
  async attempt(route: Route, body: string, headers?: Record<string, string>): Promise<Reply | undefined> {
    const { url, token, timeoutMs } = this.settings;
    const sent = { "content-type": "application/json", authorization: `Bearer ${token}`, ...headers };
    try {
      const reply = understand(route, await this.#post(`${url}/${route}`, sent, body, timeoutMs));
      this.#failures = 0;
      if (!headers?.authorization) reportProblem(route, reply);
      return reply;
    } catch (error) {
      this.#failures++;
      this.#retryAt = performance.now() + TRIPPED_MS;
      const cause = String(error).replaceAll(token || "\0", "[token]");
      complain(`The service is unreachable (${cause}). People go through; crawlers and jobs get a trickle.`, "outage");
      return undefined;
    }
  }
}

/** Returns the process's client for these settings, or nothing if they name no service. */
export function connect(env: Env, post: Post): Client | undefined {
  const settings = readSettings(env);
  if (!settings) return undefined;
  const clients = shared("clients", () => new Map<string, Client>());
  const key = JSON.stringify(settings);
  if (!clients.has(key)) clients.set(key, new Client(settings, post));
  return clients.get(key);
}

function understand(route: Route, raw: RawReply): Reply {
  const { status, headers, text } = raw;
  if (route === "beacon" && status === 204) return raw;
  const json = parseObject(text);
  if (route === "settle" && status === 200 && typeof json.settled === "number") return raw;
  if (route === "visit" && status === 200 && Array.isArray(json)) return raw;
  const decided = status === 200 || (status === 429 && json.allowed === false);
  if (route !== "settle" && decided && typeof json.allowed === "boolean") {
    return { ...raw, verdict: json as unknown as Verdict };
  }
  if (status >= 400 && status < 500 && headers["content-type"]?.includes("application/problem+json")) {
    return { ...raw, problem: String(json.detail) };
  }
  throw new Error(`unexpected reply to /${route}, status ${status}`);
}

/** Parses JSON. Anything but an object or array reads as an object with no fields. */
export function parseObject(text: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}

function reportProblem(route: Route, { status, problem }: Reply): void {
  if (status === 401 || status === 403) {
    complain(
      "THE SERVICE REJECTS CUPO_TOKEN. This will not pass by itself: set it to the service's app token. " +
        "Until then budgets are not enforced, and crawlers and jobs get only a trickle.",
    );
  } else if (problem !== undefined && route !== "beacon") {
    complain(`The service rejected a request to /${route}: ${problem}`, route);
  }
}
