import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../dist/client.js";
import { Deputy } from "../dist/kv-deputy.js";
import { CRAWLER } from "./support/visitors.js";

const HOUR = 3_600_000;
const NOON = Date.parse("2026-08-20T12:00:00Z");
const MIDNIGHT = NOON + 12 * HOUR;

const prospect = (room) => ({ room, until: new Date(MIDNIGHT).toISOString(), reason: "budget", limit: "day", retry_after: 43_200 });
const snapshot = ({ at = NOON, pages = 0, shadow = false } = {}) =>
  JSON.stringify({
    format: 1,
    at: new Date(at),
    verdicts: {
      shadow,
      calls: { weather: { person: prospect(10.5), "team:sweep": prospect(1) } },
      pages: [{ groups: { other: prospect(pages) } }],
      patterns: ["^/town/[^/]*$"],
      crawlers: {},
    },
  });

/** A deputy with a trickle of 3, and a binding that holds these values, oldest key first. */
function setUp(...values) {
  const deputy = new Deputy(new Client({ tricklePerHour: 3 }));
  const kv = {
    calls: { list: 0, get: 0 },
    exhausted: false,
    count(operation) {
      kv.calls[operation]++;
      if (kv.exhausted) throw new Error(`KV ${operation}() limit exceeded for the day.`);
    },
    async list({ cursor }) {
      kv.count("list");
      return cursor ? { keys: values.map((_, i) => ({ name: String(i) })), list_complete: true } : { keys: [], list_complete: false, cursor: "on" };
    },
    async get(key) {
      kv.count("get");
      return values[key];
    },
  };
  let page = 0;
  const visit = async (now) => deputy.visit(await deputy.verdicts(kv, now), `/town/${page++}`, CRAWLER, now);
  const allow = async (ask, now = NOON) => deputy.allow(await deputy.verdicts(kv, now), { provider: "weather", ...ask }, now);
  return { kv, visit, allow };
}

async function admitted(visit, now) {
  const verdicts = await Promise.all(Array.from({ length: 20 }, () => visit(now)));
  return verdicts.filter(({ allowed }) => allowed).length;
}

test("a refusal carries its age, and ends at its reset, where the trickle takes over", async () => {
  const { visit } = setUp(snapshot());
  assert.deepEqual(await visit(NOON + HOUR), { allowed: false, reason: "budget", limit: "day", retry_after: 39_600, age: 3600 });
  assert.equal(await admitted(visit, MIDNIGHT), 3);
});

test("a generous verdict is still held to the trickle", async () => {
  assert.equal(await admitted(setUp(snapshot({ pages: 1000 })).visit, NOON), 3);
});

test("shadow mode refuses nothing", async () => {
  const { visit, allow } = setUp(snapshot({ shadow: true }));
  assert.equal(await admitted(visit, NOON), 20);
  assert.equal((await allow({ cost: 500, partial: true })).granted, 500);
});

test("calls use up the room of their team and of the provider, until the reset", async () => {
  const { allow } = setUp(snapshot());
  assert.deepEqual([(await allow({ team: "sweep" })).allowed, (await allow({ team: "sweep" })).allowed], [true, false]);
  assert.equal((await allow({ cost: 50, partial: true })).granted, 9);
  assert.equal((await allow({ cost: 50, partial: true })).granted, 0);
  assert.equal((await allow({ cost: 50 }, MIDNIGHT)).granted, 50);
});

test("the latest write wins, and a value that cannot be read is skipped", async (t) => {
  t.mock.method(console, "error", () => {});
  const { visit } = setUp(snapshot({ at: NOON + 1, pages: 1 }), snapshot(), '{"format":2}');
  assert.equal(await admitted(visit, NOON), 1);
});

test("when KV fails, the last copy holds, and without one the outage policy", async (t) => {
  t.mock.method(console, "error", () => {});
  const warm = setUp(snapshot());
  await warm.visit(NOON);
  const cold = setUp(snapshot());
  warm.kv.exhausted = cold.kv.exhausted = true;
  assert.equal((await warm.visit(NOON + 2 * HOUR)).reason, "budget");
  assert.equal(await cold.visit(NOON), undefined);
  const { allowed, source } = await cold.allow({ cost: 500 });
  assert.deepEqual([allowed, source], [true, "outage"]);
});

test("a day's outage, with a crawler every second, costs little of KV's quota", async (t) => {
  const { kv, visit } = setUp(snapshot());
  for (let now = NOON; now < NOON + 24 * HOUR; now += 1000) await visit(now);
  const listings = kv.calls.list / 2;
  t.diagnostic(`${listings} listings, ${kv.calls.get} reads`);
  assert.ok(listings <= 40 && kv.calls.get <= 1500);
});
