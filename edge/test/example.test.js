import assert from "node:assert/strict";
import { test } from "node:test";
import { buildCupo } from "./support/cupo.js";
import { eventually, launch } from "./support/process.js";
import { CRAWLER, PERSON, visit } from "./support/visitors.js";

test("the example starts with one command, and does what it says", async (t) => {
  const example = launch("npm", ["run", "example"], { env: { PORT: "0", CUPO_BIN: await buildCupo() } });
  t.after(() => example.stop("SIGTERM"));
  const [, site, report, admin, cron] = await example.printed(/Site: +(\S+)\nReport: +(\S+)\nAdmin token: (\S+)[^]*Bearer (\w+)'/);
  const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } });
  const spend = async () => (await (await fetch(`${report}?format=json`, bearer(admin))).json()).providers["open-meteo"];

  const crawled = [];
  for (const town of ["madrid", "bilbao", "teruel", "le%C3%B3n"]) crawled.push((await visit(`${site}/town/${town}`, CRAWLER)).status);
  assert.deepEqual(crawled, [200, 200, 200, 503]);
  assert.match((await visit(`${site}/town/le%C3%B3n`, PERSON)).text, /<h1>León<\/h1>.*\d+ °C.*Data fetched <time/);
  const { by_class } = await spend();
  assert.deepEqual([by_class.crawler.spent, by_class.person.spent, by_class.job.spent], [12, 4, 12]);

  // The job's budget has room for one more pass. After that the map keeps its last data.
  await eventually(async () => {
    await visit(`${site}/api/map`, "scheduler", bearer(cron));
    await visit(`${site}/map`, PERSON);
    return (await spend()).by_class.job.refused > 0;
  });
  assert.equal((await spend()).by_job.map.spent, 24);
  assert.match((await visit(`${site}/map`, PERSON)).text, /<svg.*Teruel/);
});
