import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { PERSON } from "./visitors.js";

/** Launches the chromium on PATH. It passes for an ordinary browser, and keeps its back-forward cache. */
export function launchChromium() {
  const executablePath = process.env.PATH.split(delimiter).map((dir) => join(dir, "chromium")).find(existsSync);
  if (!executablePath) throw new Error("These tests need chromium on PATH.");
  return chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", `--user-agent=${PERSON}`],
    ignoreDefaultArgs: ["--disable-back-forward-cache"],
  });
}
