import { parseObject, type Client } from "./client.js";
import { problem } from "./http.js";
import type { Namespace } from "./kv-copy.js";
import { deputyOf, type Ask } from "./kv-deputy.js";
import { sameSecret } from "./visitor.js";

const TEXT_FIELDS = ["provider", "url", "id", "class", "job", "user_agent", "page", "team", "environment"];
const MAX_COST = 1e9;

/**
 * Answers /allow while the service is unreachable. Returns nothing where it cannot: the Worker knows no token but
 * its own, and grants no call that it has no room to report.
 */
export async function allowAlone(client: Client, namespace: Namespace | undefined, authorization: string, body: string): Promise<Response | undefined> {
  const { token } = client.settings;
  const deputy = deputyOf(client);
  if (!token || !sameSecret(authorization, `Bearer ${token}`) || deputy.queue.full) return undefined;
  const ask = readAsk(body);
  if (typeof ask === "string") return problem(400, ask);

  const verdicts = await deputy.verdicts(namespace, Date.now());
  if (verdicts && !verdicts.calls.has(ask.provider)) return problem(400, "provider: is not in the config");
  const answer = deputy.allow(verdicts, ask, Date.now());
  const headers = new Headers({ "cache-control": "no-store" });
  if (!answer.allowed) headers.set("retry-after", String(answer.retry_after));
  return Response.json(answer, { status: answer.allowed ? 200 : 429, headers });
}

/** Returns the fields that the service will need, or what is wrong with them. */
function readAsk(body: string): Ask | string {
  const fields = parseObject(body);
  const given = TEXT_FIELDS.filter((name) => fields[name] !== undefined && fields[name] !== null);
  const wrong = given.find((name) => typeof fields[name] !== "string");
  if (wrong) return `${wrong}: must be text`;
  if (!fields.provider) return "provider: is required";
  if (fields.class && !["person", "crawler", "job"].includes(String(fields.class))) return "class: must be person, crawler or job";
  const cost = fields.cost ?? undefined;
  if (cost !== undefined && !(typeof cost === "number" && cost >= 0 && cost <= MAX_COST)) return `cost: must be a number from 0 to ${MAX_COST}`;
  const texts = Object.fromEntries(given.map((name) => [name, fields[name]]));
  return { ...texts, provider: String(fields.provider), cost, partial: fields.partial === true };
}
