// Redraws docs/images/report.png from a simulated site: node edge/test/report.picture.js
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { launchChromium } from "./support/chromium.js";
import { root, run, scratch } from "./support/process.js";

const scenes = scratch();
await run("go", ["test", "./ingest/internal/view", "-run", "EachScene", "-scenes", scenes]);

const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1080, height: 1400 } });
await page.goto(pathToFileURL(join(scenes, "at-risk.en.html")).href);
const { y, height } = await page.locator(".provider").boundingBox();
await page.screenshot({ path: join(root, "docs/images/report.png"), clip: { x: 0, y: 0, width: 1080, height: y + height + 15 } });
await browser.close();
