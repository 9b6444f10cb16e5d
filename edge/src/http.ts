/** The first-party paths that the proxy and the Worker answer themselves start with this. */
export const PREFIX = "/_cupo/";

/** The longest path that the service takes, in bytes. */
export const MAX_PATH = 2048;

/** Keeps the runtime alive for work that the visitor does not wait for. */
export interface Background {
  waitUntil(work: Promise<unknown>): void;
}

export function problem(status: number, detail: string, headers?: Record<string, string>): Response {
  return new Response(JSON.stringify({ status, detail }), {
    status,
    headers: { "content-type": "application/problem+json", "cache-control": "no-store", ...headers },
  });
}

/** Reads a request's body, or returns nothing as soon as it passes `maxBytes`. */
export async function readBody(request: Request, maxBytes: number): Promise<string | undefined> {
  if (!request.body) return "";
  const reader = request.body.getReader();
  const decoder = new TextDecoder();
  let text = "";
  let bytes = 0;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    bytes += chunk.value.length;
    if (bytes > maxBytes) return undefined;
    text += decoder.decode(chunk.value, { stream: true });
  }
  return text + decoder.decode();
}
