// Starts the whole example: a stand-in provider, the Cupo service built from this checkout, and the site.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, copyFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startProvider } from "./provider.js";

const here = import.meta.dirname;
const checkout = join(here, "../..");
const next = fileURLToPath(import.meta.resolve("next/dist/bin/next"));
const secret = () => randomBytes(18).toString("hex");

// Every start is a new day: no spend and no cached page.
const dir = mkdtempSync(join(tmpdir(), "cupo-example-"));
copyFileSync(join(here, "cupo.toml"), join(dir, "cupo.toml"));
rmSync(join(here, ".next"), { recursive: true, force: true });

const env = {
  ...process.env,
  NEXT_TELEMETRY_DISABLED: "1",
  WEATHER_URL: await startProvider(),
  CUPO_TOKEN: secret(),
  CUPO_ADMIN_TOKEN: secret(),
  CRON_SECRET: secret(),
};

const children = [];
process.on("exit", () => {
  // A server that outlived its output pipes would spin on writing to them.
  for (const child of children) child.kill("SIGKILL");
  rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit());

function start(cwd, command, ...args) {
  const child = spawn(command, args, { cwd, env });
  children.push(child);
  child.stdout.pipe(process.stdout);
  child.stderr.pipe(process.stderr);
  child.on("close", (code) => code === 0 || process.exit(1));
  return child;
}

const run = (...command) => once(start(...command), "close");

/** Starts a server, and returns the address that it prints. */
function serve(...command) {
  const { stdout, stderr } = start(...command);
  return new Promise((resolve) => {
    for (const stream of [stdout, stderr]) {
      stream.on("data", (text) => {
        const address = /http:\/\/(?:127\.0\.0\.1|localhost):\d+/.exec(text);
        if (address) resolve(address[0]);
      });
    }
  });
}

const cupo = env.CUPO_BIN ?? join(dir, "cupo");
if (!env.CUPO_BIN) await run(checkout, "go", "build", "-o", cupo, "./ingest/cmd/cupo");
await run(checkout, "npm", "run", "build", "--workspace", "@cupo/edge");
env.CUPO_URL = await serve(dir, cupo, "serve");
await run(here, process.execPath, next, "build");
const site = await serve(here, process.execPath, next, "start", "--hostname", "localhost");

console.log(`
Site:        ${site}
Report:      ${env.CUPO_URL}/report
Admin token: ${env.CUPO_ADMIN_TOKEN}

Crawl four cold pages. The fourth gets 503, yet still opens in your browser:
  for town in madrid bilbao teruel murcia; do curl -sI -A Googlebot ${site}/town/$town | head -1; done
Refresh the map, as a scheduler would:
  curl -H 'Authorization: Bearer ${env.CRON_SECRET}' ${site}/api/map
`);
