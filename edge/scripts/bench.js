import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startCupo } from "../test/support/cupo.js";
import { buildSite, copySite, startSite } from "../test/support/next.js";
import { eventually, scratch } from "../test/support/process.js";
import { serve, startProvider } from "../test/support/servers.js";
import { siteConfig } from "../test/support/stack.js";
import { PERSON, visit } from "../test/support/visitors.js";
import { startWorker } from "../test/support/wrangler.js";

const WARM_UP_ROUNDS = 10;
const ROUNDS = 30;
const REQUESTS_A_ROUND = 100;

const [cupo, provider] = await Promise.all([startCupo(siteConfig()), startProvider()]);
const env = { ...cupo.env, PROVIDER_URL: provider.url };
const visitsCounted = async () => (await cupo.report()).traffic.person?.visits ?? 0;
const quantile = (times, share) => times.toSorted((a, b) => a - b)[Math.floor(times.length * share)];

/**
 * The two servers take turns, so that the machine's noise falls on both. Requests follow each other with no pause,
 * so the background work of one is part of the next one's time.
 */
async function compare(name, servers) {
  const before = await visitsCounted();
  const times = servers.map(() => []);
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    for (const [which, { url }] of servers.entries()) {
      for (let i = 0; i < REQUESTS_A_ROUND; i++) {
        const start = performance.now();
        assert.equal((await visit(`${url}/town/madrid`, PERSON)).status, 200);
        if (round >= 0) times[which].push(performance.now() - start);
      }
    }
  }
  await eventually(async () => assert.equal((await visitsCounted()) - before, (WARM_UP_ROUNDS + ROUNDS) * REQUESTS_A_ROUND));
  await Promise.all(servers.map((server) => server.stop()));
  for (const [label, share] of Object.entries({ median: 0.5, p95: 0.95 })) {
    const [empty, guarded] = times.map((list) => quantile(list, share));
    console.log(`${name} ${label}: empty ${empty.toFixed(2)} ms, Cupo ${guarded.toFixed(2)} ms, added ${(guarded - empty).toFixed(2)} ms`);
  }
}

async function siteWith(proxy) {
  const dir = copySite();
  writeFileSync(join(dir, "proxy.js"), proxy);
  await buildSite(dir, env);
  return startSite(dir, env);
}

function emptyWorker(originUrl) {
  const dir = scratch();
  writeFileSync(join(dir, "empty.js"), `export default { fetch: (request) => fetch("${originUrl}" + new URL(request.url).pathname, request) };`);
  return startWorker({}, [join(dir, "empty.js"), "--config=wrangler.toml"]);
}

await compare("proxy", [
  await siteWith("export default function proxy() {}"),
  await siteWith('import { withCupo } from "@cupo/edge/proxy"; export default withCupo();'),
]);

const origin = await serve((_, response) => response.end("a cached page"));
await compare("Worker", [await emptyWorker(origin.url), await startWorker({ ...cupo.env, ORIGIN_URL: origin.url })]);

await Promise.all([cupo.stop(), provider.stop(), origin.stop()]);
