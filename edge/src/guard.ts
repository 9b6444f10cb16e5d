import { captureCause, type CallOptions } from "./cause.js";
import { connect } from "./client.js";
import { guardingDispatcher, type Dispatcher } from "./dispatcher.js";
import { permit } from "./permit.js";
import { post } from "./post-node.js";
import { CupoRefusal } from "./refusal.js";
import type { Env } from "./settings.js";

export type GuardedFetch = (input: string | URL | Request, init?: RequestInit & { cupo?: CallOptions }) => Promise<Response>;

/** Node.js and Next.js each add an option to fetch. */
type Init = RequestInit & { dispatcher?: Dispatcher; next?: unknown };

/**
 * Returns a fetch for one provider. It asks Cupo before each request that really leaves the process, reports the
 * provider's reply, and throws a CupoRefusal if the budget says no. Caching works as it does with plain fetch.
 *
 * @param provider A name under `[providers]` in the service's configuration.
 */
export function guard(provider: string): GuardedFetch {
  return async (input, { cupo = {}, ...given } = {}) => {
    const client = connect(process.env as Env, post);
    if (!client) return fetch(input, given);
    const cause = captureCause(cupo);

    const isRequest = typeof input === "object" && "method" in input;
    const url = isRequest ? input.url : input;
    const init: Init = isRequest ? await unpack(input, given) : given;
    // A Request always has a signal, and passing one would stop React merging equal fetches. We honour it ourselves.
    const request = isRequest && given.signal === undefined ? input : undefined;
    request?.signal.throwIfAborted();
    init.dispatcher = guardingDispatcher({
      origin: new URL(url).origin,
      permit: (target) => permit(client, { provider, url: target, cost: cupo.cost, cause }),
      inner: init.dispatcher,
      request,
    });

    try {
      const response = fetch(url, init);
      return await (request ? unlessAborted(response, request.signal) : response);
    } catch (error) {
      const reason = (error as Error | undefined)?.cause;
      throw reason instanceof CupoRefusal ? reason : error;
    }
  };
}

/** Turns a Request into options, because Next.js rebuilds a Request without its dispatcher. */
async function unpack(request: Request & { next?: unknown }, given: RequestInit): Promise<Init> {
  const { method, headers, cache, credentials, integrity, keepalive, redirect, referrer, referrerPolicy, next } = request;
  // Bytes keep their Content-Length, and can be sent again after a redirect.
  const body = given.body ?? (request.body && new Uint8Array(await request.arrayBuffer()));
  const overrides = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  return { method, headers, cache, credentials, integrity, keepalive, redirect, referrer, referrerPolicy, next, ...overrides, body };
}

function unlessAborted(response: Promise<Response>, signal: AbortSignal): Promise<Response> {
  return new Promise((resolve, reject) => {
    const onAbort = () => reject(signal.reason);
    signal.addEventListener("abort", onAbort);
    void response.then(resolve, reject).finally(() => signal.removeEventListener("abort", onAbort));
  });
}
