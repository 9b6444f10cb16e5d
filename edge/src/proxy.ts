import { post } from "#post";
import { serveBeacon } from "./beacon.js";
import { connect, type Client, type Reply } from "./client.js";
import { gate } from "./gate.js";
import type { Background } from "./http.js";
import type { Env } from "./settings.js";

/** The part of NextRequest that the proxy reads. */
interface PageRequest extends Request {
  nextUrl: { pathname: string; basePath: string };
}

type Outcome = Response | null | undefined | void;

/**
 * Makes the default export of `proxy.ts` (Next.js 16) or `middleware.ts` (15). It reports visits, answers 503 to
 * crawlers that are over their quota, and forwards beacons.
 *
 * @param own The site's existing proxy. It runs first, so that Cupo hears of the page that will really be rendered.
 */
export function withCupo<R extends PageRequest, E extends Background>(
  own?: (request: R, event: E) => Outcome | Promise<Outcome>,
): (request: R, event: E) => Promise<Response | undefined> {
  return async (request, event) => {
    const client = connect(process.env as Env, post);
    const beacon = serveBeacon(client, request, request.nextUrl.pathname, event);
    if (beacon) return beacon;

    const response = (await own?.(request, event)) ?? undefined;
    const path = renderedPath(request, response);
    if (!client || path === undefined) return response;
    const refusal = await gate(client, request, path, {
      report: (visit) => reportInOrder(client, path, visit),
      waitUntil(visit) {
        // A render in this process must not overtake the visit that caused it.
        client.precede(visit);
        event.waitUntil(visit);
      },
    });
    return refusal ?? response;
  };
}

const firstVisits = new Map<string, Promise<unknown>>();

/** A page's first visit is the cause of its render, so visits that come while it is on its way wait for it. */
function reportInOrder(client: Client, path: string, visit: string): Promise<Reply | undefined> {
  const send = () => client.send("visit", visit);
  const earlier = firstVisits.get(path);
  if (earlier) return earlier.then(send);
  const first = send().finally(() => firstVisits.delete(path));
  firstVisits.set(path, first);
  return first;
}

/** Reads the marks left by NextResponse.next() and .rewrite(). Any other response renders no page. */
function renderedPath({ url, nextUrl }: PageRequest, response: Response | undefined): string | undefined {
  if (!response || response.headers.has("x-middleware-next")) return nextUrl.pathname;
  const rewrite = response.headers.get("x-middleware-rewrite");
  if (rewrite === null) return undefined;
  const { pathname } = new URL(rewrite, url);
  return pathname.startsWith(`${nextUrl.basePath}/`) ? pathname.slice(nextUrl.basePath.length) : pathname;
}
