import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { isStockBrowser, mayBePerson } from "../dist/browser.js";
import { Outbox } from "../dist/outbox.js";
import { readSettings } from "../dist/settings.js";
import { Trickle } from "../dist/trickle.js";
import { addressOf } from "../dist/visitor.js";
import { CRAWLERS, FIREFOX, IN_APP, IPHONE, PERSON } from "./support/visitors.js";

const MINUTE = 60_000;

test("only a stock browser skips the wait, and any browser outlives an outage", () => {
  const cubot = "Mozilla/5.0 (Linux; Android 12; CUBOT_X50) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Mobile Safari/537.36";
  const hints = (userAgent) => [isStockBrowser(userAgent), mayBePerson(userAgent)];
  for (const stock of [PERSON, IPHONE, FIREFOX, cubot, cubot.replace("CUBOT_", "Cubot "), cubot.replace("CUBOT_X50", "moto g (5)")]) assert.deepEqual(hints(stock), [true, true], stock);
  for (const odd of [IN_APP, `${PERSON} Unheard/1.0`, "Lynx/2.9.0"]) assert.deepEqual(hints(odd), [false, true], odd);
  for (const robot of [...CRAWLERS, "", PERSON.replace("Chrome", "HeadlessChrome")]) assert.deepEqual(hints(robot), [false, false], robot);
});

test("the trickle refills evenly, and never saves up more than an hour", () => {
  const trickle = new Trickle(6);
  const granted = (now) => Array.from({ length: 20 }, () => trickle.take(now)).filter(({ allowed }) => allowed).length;
  assert.deepEqual([0, 5, 11, 31, 1000].map((minutes) => granted(minutes * MINUTE)), [6, 0, 1, 2, 6]);
});

test("the trickle remembers a bounded number of paths for five minutes", () => {
  const trickle = new Trickle(0);
  for (let i = 0; i <= 1000; i++) trickle.remember(0, `/${i}`);
  assert.equal(trickle.take(MINUTE, "/0").allowed, false);
  assert.equal(trickle.take(MINUTE, "/1").allowed, true);
  assert.equal(trickle.take(6 * MINUTE, "/1").allowed, false);
});

test("an address comes only from the named header's last entry, and only if valid", () => {
  const address = (value, name = "x-forwarded-for") => addressOf(new Headers({ "x-forwarded-for": value }), name);
  assert.equal(address("192.0.2.1, 198.51.100.7"), "198.51.100.7");
  assert.equal(address("2001:db8::1"), "2001:db8::1");
  assert.equal(address("192.0.2.1", ""), undefined);
  for (const bad of ["", "unknown", "192.0.2", "192.0.2.256", "192.0.2.01", "192.0.2.1.", "192.0.2.1:80", ":::", "::1]/x"]) assert.equal(address(bad), undefined, bad);
});

test("settings survive stray spaces and slashes, and bad numbers are named", (t) => {
  const log = t.mock.method(console, "error", () => {});
  const settings = readSettings({ CUPO_URL: " https://cupo.test/api/\n", CUPO_TOKEN: "t\r\n", CUPO_TIMEOUT_MS: "2s", CUPO_TRICKLE_PER_HOUR: 0 });
  assert.deepEqual([settings.url, settings.token, settings.timeoutMs, settings.tricklePerHour], ["https://cupo.test/api", "t", 500, 0]);
  assert.match(log.mock.calls[0].arguments[0], /CUPO_TIMEOUT_MS/);
});

test("the queue is bounded, says when it is full, and sends batches that the service takes", async (t) => {
  const log = t.mock.method(console, "error", () => {});
  const batches = [];
  let up = false;
  const outbox = new Outbox({ attempt: async (_, body) => (up ? batches.push(body) && { status: 200 } : undefined) });
  for (let id = 0; id < 2000; id++) outbox.add({ id, url: "ñ".repeat(8000) });
  await outbox.flush();
  up = true;
  await outbox.flush();
  const ids = batches.flatMap((body) => JSON.parse(body)).map(({ id }) => id);
  assert.ok(ids.length > 1000 && ids.length < 1100);
  assert.deepEqual(ids, [...ids.keys()]);
  assert.ok(batches.every((body) => Buffer.byteLength(body) < 1_000_000));
  assert.match(log.mock.calls[0].arguments[0], /queue of unreported spend is full/);
});

test("a flush ends even while other calls keep the queue busy", async () => {
  let batches = 0;
  const outbox = new Outbox({
    async attempt() {
      await turn();
      if (++batches < 50) outbox.add({});
      return { status: 200 };
    },
  });
  outbox.add({});
  await outbox.flush();
  assert.equal(batches, 1);
});
