import type { Post } from "./client.js";

/** The transport for Workers and for Next.js's Edge runtime. */
export const post: Post = async (url, headers, body, timeoutMs) => {
  const response = await fetch(url, {
    method: "POST",
    headers,
    body,
    // A followed redirect would carry the token to another host.
    redirect: "manual",
    signal: AbortSignal.timeout(timeoutMs),
  });
  return { status: response.status, headers: Object.fromEntries(response.headers), text: await response.text() };
};
