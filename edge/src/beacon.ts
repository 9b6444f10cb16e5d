import { userAgentOf } from "./browser.js";
import { parseObject, type Client } from "./client.js";
import { MAX_PATH, PREFIX, problem, readBody, type Background } from "./http.js";
import { addressOf } from "./visitor.js";

const MAX_BEACON_BYTES = 2 * MAX_PATH;

/** Answers a request for the beacon or its script. Returns nothing for any other path. */
export function serveBeacon(
  client: Client | undefined,
  request: Request,
  path: string,
  background: Background,
): Promise<Response> | undefined {
  if (path === `${PREFIX}beacon.js`) return script(client);
  // With `trailingSlash`, Next.js redirects the post before the proxy sees it.
  if (path === `${PREFIX}beacon` || path === `${PREFIX}beacon/`) return forward(client, request, background);
  return undefined;
}

async function forward(client: Client | undefined, request: Request, background: Background): Promise<Response> {
  const { method, headers } = request;
  if (method !== "POST") return problem(405, "Use POST.", { allow: "POST" });
  // The token added below would lift the service's own check of origins.
  if (headers.get("sec-fetch-site") === "cross-site") return problem(403, "Beacons must come from this site.");
  const body = await readBody(request, MAX_BEACON_BYTES);
  if (body === undefined) return problem(413, `A beacon is at most ${MAX_BEACON_BYTES} bytes.`);
  const { path } = parseObject(body);
  if (typeof path !== "string" || !path.startsWith("/")) return problem(400, 'Send {"path": "/..."}.');
  if (client) {
    const view = JSON.stringify({ path, ip: addressOf(headers, client.settings.ipHeader) });
    background.waitUntil(client.send("beacon", view, { "user-agent": userAgentOf(headers) }));
  }
  return new Response(null, { status: 204 });
}

const scripts = new WeakMap<Client, string>();

/** Serves the service's script, fetched once. Until that works, browsers get an empty one and no error. */
async function script(client: Client | undefined): Promise<Response> {
  const source = client && (scripts.get(client) ?? (await fetchScript(client)));
  return new Response(source ?? "", {
    headers: { "content-type": "text/javascript; charset=utf-8", "cache-control": source ? "public, max-age=86400" : "no-store" },
  });
}

async function fetchScript(client: Client): Promise<string | undefined> {
  if (client.tripped) return undefined;
  const { url, timeoutMs } = client.settings;
  try {
    const response = await fetch(`${url}/beacon.js`, { redirect: "manual", signal: AbortSignal.timeout(timeoutMs) });
    const source = await response.text();
    if (!response.ok || !response.headers.get("content-type")?.includes("javascript")) return undefined;
    scripts.set(client, source);
    return source;
  } catch {
    return undefined;
  }
}
