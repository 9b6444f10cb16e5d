import assert from "node:assert/strict";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { startCupo } from "../test/support/cupo.js";
import { buildSite, startSite } from "../test/support/next.js";
import { eventually, run, scratch } from "../test/support/process.js";
import { startProvider } from "../test/support/servers.js";
import { siteConfig } from "../test/support/stack.js";
import { CRAWLER, PERSON, visit } from "../test/support/visitors.js";

// Lines that start with + are the ones that a user adds or changes to adopt Cupo.
const proxy = `
+import { withCupo } from "@cupo/edge/proxy";
+export default withCupo();`;

const layout = `
+import { Beacon } from "@cupo/edge/react";
 export default function Layout({ children }: { children: React.ReactNode }) {
   return <html lang="en"><body>{children}
+    <Beacon />
   </body></html>;
 }`;

const page = ({ cacheComponents }) => `
+import { guard, setPage } from "@cupo/edge";
+const weather = guard("weather");
 ${cacheComponents ? "" : "export const revalidate = 3600;"}
 export const generateStaticParams = () => [{ slug: "built" }];
 export default async function Town({ params }: { params: Promise<{ slug: string }> }) {
   const { slug } = await params;
+  setPage(\`/town/\${slug}\`);
+  const response = await weather(new Request(\`\${process.env.PROVIDER_URL}/\${slug}\`), { next: { revalidate: 3600 } });
   return <h1>{(await response.json()).data}</h1>;
 }`;

function write(dir, files) {
  for (const [name, source] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), source.replace(/^\+/gm, ""));
  }
}

async function check(dir, major, options) {
  const experimental = major >= 16 ? { agentUpgrade: false } : {};
  const files = {
    [major >= 16 ? "proxy.ts" : "middleware.ts"]: proxy,
    "app/layout.tsx": layout,
    "app/town/[slug]/page.tsx": page(options),
    "next.config.mjs": `export default ${JSON.stringify({ ...options, experimental })};`,
  };
  write(dir, files);
  const lines = Object.values(files).join("\n").match(/^\+/gm).length;
  assert.ok(lines <= 10);

  const [cupo, provider] = await Promise.all([startCupo(siteConfig({ crawlerMax: 1 })), startProvider()]);
  const env = { ...cupo.env, CUPO_TIMEOUT_MS: "10000", PROVIDER_URL: provider.url };
  assert.doesNotMatch(await buildSite(dir, env), /warning/i);
  const site = await startSite(dir, env);
  const get = (path, userAgent, request) => visit(site.url + path, userAgent, request);

  assert.equal((await get("/town/le%C3%B3n", CRAWLER)).status, 200);
  assert.equal((await get("/town/madrid", CRAWLER)).status, 503);
  assert.match((await get("/town/madrid", PERSON)).text, /reading 3/);
  await eventually(async () => (await get("/town/madrid", PERSON)).headers["x-nextjs-cache"] === "HIT");
  assert.deepEqual(await cupo.spent("weather"), { person: 1, crawler: 1, job: 1, total: provider.calls.length });

  assert.match((await get("/town/madrid", PERSON)).text, /src="\/_cupo\/beacon.js"/);
  assert.match((await get("/_cupo/beacon.js", PERSON)).text, /sendBeacon/);
  await get("/_cupo/beacon", PERSON, { method: "POST", body: '{"path":"/town/madrid"}' });
  await eventually(async () => (await cupo.report()).traffic.person.views === 1);

  console.log(`ok: ${/Next\.js [\d.]+/.exec(site.output)}${options.cacheComponents ? " with Cache Components" : ""}, ${lines} lines of code`);
  await Promise.all([site.stop(), cupo.stop(), provider.stop()]);
}

const packed = scratch();
await run("npm", ["pack", "--workspace", "@cupo/edge", "--pack-destination", packed]);
const tarball = join(packed, readdirSync(packed)[0]);

for (const version of process.argv.slice(2)) {
  const dir = scratch();
  write(dir, { "package.json": '{ "private": true }' });
  const packages = [tarball, `next@${version}`, "react@19", "react-dom@19", "typescript@5", "@types/react@19", "@types/node@20"];
  await run("npm", ["install", "--no-audit", "--no-fund", ...packages], { cwd: dir });
  const major = Number.parseInt(version);
  await check(dir, major, {});
  if (major >= 16) {
    rmSync(join(dir, ".next"), { recursive: true });
    await check(dir, major, { cacheComponents: true });
  }
}
