import { AsyncLocalStorage } from "node:async_hooks";
import { cache } from "react";
import { MAX_USER_AGENT } from "./browser.js";
import { MAX_PATH } from "./http.js";
import { flushOutboxes } from "./outbox.js";
import { shared } from "./shared.js";

/** What one call can say about itself, as the `cupo` option of a guarded fetch. */
export interface CallOptions {
  /** In the provider's unit. By default the service works it out from the URL. */
  cost?: number;
  /** The page's path, for places that `setPage` does not reach: `'use cache'`, route handlers, the Pages Router. */
  page?: string;
  /** The visitor's User-Agent header, in a dynamic route that can read it. `null` means that there was none. */
  userAgent?: string | null;
}

/** Who caused a call, in the fields of /allow. */
export interface Cause {
  job?: string;
  class?: "crawler";
  user_agent?: string;
  page?: string;
}

const currentJob = () => shared("job", () => new AsyncLocalStorage<string>());
const currentRender = cache((): { page?: string } => ({}));

/** Names the page being rendered, so that its calls are charged to the visitor who caused the render. */
export function setPage(path: string): void {
  currentRender().page = path;
}

/** Runs `work`, and charges every guarded call inside it to the job `name`. */
export async function asJob<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await currentJob().run(name, work);
  } finally {
    // A job's process may be frozen or ended as soon as it returns.
    await flushOutboxes();
  }
}

/**
 * Captures the caller's job and render. The page is read only when the result is called, because
 * generateMetadata or a layout can start a fetch just before the page names itself.
 */
export function captureCause({ page, userAgent }: CallOptions): () => Cause {
  const building = process.env.NEXT_PHASE === "phase-production-build";
  const job = currentJob().getStore() ?? (building ? "build" : undefined);
  const render = currentRender();
  return () => {
    const path = page ?? render.page;
    return {
      job,
      class: !job && (userAgent === null || userAgent === "") ? "crawler" : undefined,
      user_agent: userAgent?.slice(0, MAX_USER_AGENT) || undefined,
      page: path && Buffer.byteLength(path) <= MAX_PATH ? path : undefined,
    };
  };
}
