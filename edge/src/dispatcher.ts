// Node's fetch hands each request that really leaves the process to a dispatcher. That is below Next.js's data
// cache and React's merging of fetches, and it sees each redirect, so asking here charges exactly what was sent.
import { Exchange, type Outcome } from "./exchange.js";

type Callback = (...args: never[]) => unknown;
type Handler = Record<string, Callback>;

interface Target {
  origin: string | URL;
  path: string;
}

export interface Dispatcher {
  dispatch(target: Target, handler: Handler): boolean;
}

interface Guarding {
  /** The provider's origin. A redirect to another, such as a file store, is no further call to the provider. */
  origin: string;
  permit(url: string): Promise<(outcome: Outcome) => void>;
  /** The caller's own dispatcher, if any. */
  inner: Dispatcher | undefined;
  /** The caller's Request, if fetch itself was not given its signal. */
  request: Request | undefined;
}

export function guardingDispatcher({ origin, permit, inner, request }: Guarding): Dispatcher {
  return {
    dispatch(target, handler) {
      // undici 8, in Node 26, renamed the handler's methods and moved the default dispatcher.
      const modern = !("onConnect" in handler);
      const next = inner ?? (globalThis as Record<symbol, Dispatcher>)[Symbol.for(`undici.globalDispatcher.${modern ? 2 : 1}`)]!;
      const send = async () => {
        const charged = new URL(target.origin).origin === origin;
        const exchange = new Exchange(charged ? await permit(origin + target.path) : () => {});
        try {
          next.dispatch(target, tap(handler, (modern ? modernTaps : legacyTaps)(exchange, lifetime(exchange, request))));
        } catch (error) {
          exchange.ended();
          throw error;
        }
      };
      send().catch((error) => {
        if (modern) handler.onResponseError?.(null as never, error as never);
        else handler.onError?.(error as never);
      });
      return true;
    },
  };
}

/** Returns a handler that also calls each of `taps` after its own method of that name. */
function tap(handler: Handler, taps: Handler): Handler {
  const tapped: Handler = Object.create(handler);
  for (const [name, listener] of Object.entries(taps)) {
    tapped[name] = (...args) => {
      const result = handler[name]?.apply(tapped, args);
      listener(...args);
      return result;
    };
  }
  return tapped;
}

interface Lifetime {
  start(abort: (reason: unknown) => void): void;
  end(): void;
}

function lifetime(exchange: Exchange, request: Request | undefined): Lifetime {
  let onAbort = () => {};
  return {
    start(abort) {
      onAbort = () => abort(request?.signal.reason);
      if (request?.signal.aborted) return onAbort();
      request?.signal.addEventListener("abort", onAbort);
      exchange.sent();
    },
    end() {
      request?.signal.removeEventListener("abort", onAbort);
      exchange.ended();
    },
  };
}

function legacyTaps(exchange: Exchange, { start, end }: Lifetime): Handler {
  return {
    onConnect: start,
    onHeaders(status: number, raw: Buffer[]) {
      const pairs = raw.flatMap((name, i): [string, string][] => (i % 2 ? [] : [[String(name), String(raw[i + 1])]]));
      exchange.answered(status, pairs);
    },
    onData: (chunk: Buffer) => exchange.received(chunk),
    onComplete: end,
    onError: end,
  };
}

function modernTaps(exchange: Exchange, { start, end }: Lifetime): Handler {
  return {
    onRequestStart: (controller: AbortController) => start((reason) => controller.abort(reason)),
    onResponseStart(_: unknown, status: number, headers: Record<string, string | string[]>) {
      exchange.answered(status, Object.entries(headers).map(([name, value]) => [name, String(value)]));
    },
    onResponseData: (_: unknown, chunk: Buffer) => exchange.received(chunk),
    onResponseEnd: end,
    onResponseError: end,
  };
}
