import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { launchChromium } from "./support/chromium.js";
import { startCupo } from "./support/cupo.js";
import { eventually, root } from "./support/process.js";
import { serve, startLink } from "./support/servers.js";

const site = await serve((_, response) => {
  const script = `<script src="${link.url}/beacon.js"></script>`;
  const restored = "<script>addEventListener('pageshow', (event) => { window.restored = event.persisted })</script>";
  response.writeHead(200, { "content-type": "text/html" }).end(`${script}${script}${restored}<a href="/next">Next</a>`);
});
const cupo = await startCupo(`
[beacon]
origins = ["${site.url}"]
[providers.weather]
limits = [{ per = "day", max = 10 }]
`);
const link = await startLink(cupo.url);
const browser = await launchChromium();
after(() => Promise.all([browser.close(), cupo.stop(), link.stop(), site.stop()]));

function expectViews(...paths) {
  return eventually(() => assert.deepEqual(link.seen.filter(({ url }) => url === "/beacon").map(({ body }) => JSON.parse(body).path), paths));
}

test("the script is under 1 KB gzipped", () => {
  assert.ok(gzipSync(readFileSync(join(root, "web/beacon.js"))).length < 1000);
});

test("a listed origin posts straight to the service, once a load and once a back-forward restore", async () => {
  const page = await browser.newPage();
  await page.goto(`${site.url}/first`);
  await expectViews("/first");
  await page.click("a");
  await expectViews("/first", "/next");
  // Playwright loses track of a restored page, so this goes around it.
  const session = await page.context().newCDPSession(page);
  await session.send("Runtime.evaluate", { expression: "history.back()" });
  await expectViews("/first", "/next", "/first");
  assert.equal((await session.send("Runtime.evaluate", { expression: "restored" })).result.value, true);
  await eventually(async () => assert.equal((await cupo.report()).traffic.person.views, 3));
});

// Chromium does not prerender while it is automated, so the page is told that it is being prerendered.
test("a prerendered page counts only once it is shown", async () => {
  link.seen.length = 0;
  const page = await browser.newPage();
  await page.addInitScript(() => Object.defineProperty(document, "prerendering", { value: true, configurable: true }));
  await page.goto(`${site.url}/never-shown`);
  await page.goto(`${site.url}/shown`);
  await page.evaluate(() => {
    delete document.prerendering;
    document.dispatchEvent(new Event("prerenderingchange"));
  });
  await expectViews("/shown");
});
