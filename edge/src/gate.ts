import { isStockBrowser, mayBePerson, userAgentOf } from "./browser.js";
import type { Client, Reply, Verdict } from "./client.js";
import { MAX_PATH, type Background } from "./http.js";
import { addressOf, jobOf } from "./visitor.js";

const BUILD_ASSET = /^\/_next\/(?!data\/)/;
const SUBRESOURCE = /^(?:script|style|font|manifest|image|audio|video)$/;
// A 5xx on robots.txt stops all of Google's crawling for hours.
const NEVER_REFUSED = /^\/(?:robots\.txt$|\.well-known\/)|\/[^/]*sitemap[^/]*(?:\/[^/]+)?\.(?:xml|txt)(?:\.gz)?$/i;

/** What differs between the proxy and the Worker. */
export interface Host extends Background {
  /** Posts a body to /visit. Returns nothing if the service is unreachable. */
  report(visit: string): Promise<Reply | undefined>;
  /** Judges a crawler's visit without the service. Returns nothing to leave that to the outage policy. */
  consult?(path: string, userAgent: string): Promise<Verdict | undefined>;
}

/** Reports a request for the page at `path`. Returns the response for a refused crawler, and otherwise nothing. */
export async function gate(
  client: Client,
  { method, headers }: Request,
  path: string,
  host: Host,
): Promise<Response | undefined> {
  if ((method !== "GET" && method !== "HEAD") || BUILD_ASSET.test(path)) return undefined;
  const userAgent = userAgentOf(headers);
  const job = jobOf(headers, client.settings);
  const stockBrowser = !job && isStockBrowser(userAgent);
  if (stockBrowser && SUBRESOURCE.test(headers.get("sec-fetch-dest") ?? "")) return undefined;

  const visit = { path: path.slice(0, MAX_PATH), user_agent: userAgent, ip: addressOf(headers, client.settings.ipHeader), job };
  const reply = host.report(JSON.stringify(visit));
  if (stockBrowser) {
    host.waitUntil(reply);
    return undefined;
  }
  // A job waits as well, so that its visit is known before the render asks.
  const answer = (await reply)?.verdict;
  if (job) return undefined;
  const verdict = answer ?? (await decideAlone(client, host, visit.path, userAgent));
  if (!verdict.allowed) return refuse(verdict);
  client.trickle.crawler.remember(performance.now(), visit.path);
  return undefined;
}

async function decideAlone(client: Client, host: Host, path: string, userAgent: string): Promise<Verdict> {
  if (mayBePerson(userAgent) || NEVER_REFUSED.test(path)) return { allowed: true };
  return (await host.consult?.(path, userAgent)) ?? client.trickle.crawler.take(performance.now(), path);
}

function refuse(verdict: Verdict): Response {
  const seconds = Math.ceil(Number(verdict.retry_after)) || 60;
  const headers = new Headers({ "retry-after": String(seconds), "cache-control": "no-store", "content-type": "text/plain; charset=utf-8" });
  if (verdict.age !== undefined) headers.set("cupo-verdict-age", String(verdict.age));
  return new Response(`This page is not available to crawlers just now. Try again in ${seconds} seconds.\n`, { status: 503, headers });
}
