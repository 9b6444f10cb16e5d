import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { mayBePerson } from "./browser.js";
import type { Cause } from "./cause.js";
import type { Client, Verdict } from "./client.js";
import type { Outcome } from "./exchange.js";
import { outboxOf } from "./outbox.js";
import { CupoRefusal } from "./refusal.js";

export interface Call {
  provider: string;
  url: string;
  cost: number | undefined;
  cause: () => Cause;
}

const MAX_URL = 16_000;

// With Cache Components, Next.js ends a prerender that calls Date.now() or takes random bytes synchronously.
const newId = async () => (await promisify(randomBytes)(16)).toString("base64url");
const timestamp = () => new Date(performance.timeOrigin + performance.now()).toISOString();

/** Asks whether a call may leave. Throws a CupoRefusal, or returns the function that reports how the call went. */
export async function permit(client: Client, { provider, url, cost, cause }: Call): Promise<(outcome: Outcome) => void> {
  const [id] = await Promise.all([newId(), client.caughtUp]);
  const ask = { provider, id, url: url.slice(0, MAX_URL), cost, ...cause() };
  const outbox = outboxOf(client);
  const cancel = () => outbox.add({ provider, id, cost: 0 });

  const attempted = !client.tripped;
  const reply = await client.send("allow", JSON.stringify(ask));
  const verdict = reply?.verdict ?? decideAlone(client, ask);
  // A Worker that answers in the service's place may not live to report the call.
  const recorded = reply?.verdict !== undefined && verdict.source === undefined;
  if (!verdict.allowed) {
    // The service may have granted the call, and only its reply been lost.
    if (attempted && (!reply || verdict.source)) cancel();
    throw new CupoRefusal(provider, verdict);
  }

  const spend = recorded ? { provider, id } : ask;
  const at = timestamp();
  return ({ sent, ...answer }) => {
    if (!sent) return cancel();
    outbox.add({ ...spend, at, ...answer });
    // If the provider says that it is empty, the next call must already be refused.
    if (recorded && (answer.status ?? 0) >= 400) client.precede(outbox.flush());
  };
}

/** A call known only by its page goes through: the proxy has already rationed the crawlers behind renders. */
function decideAlone({ trickle }: Client, cause: Cause): Verdict {
  if (cause.job) return trickle.job.take(performance.now());
  const crawler = cause.class === "crawler" || (cause.user_agent !== undefined && !mayBePerson(cause.user_agent));
  return crawler ? trickle.crawler.take(performance.now()) : { allowed: true };
}
