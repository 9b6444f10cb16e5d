"use client";

import { useSyncExternalStore } from "react";

function everySecond(tick: () => void) {
  const timer = setInterval(tick, 1000);
  return () => clearInterval(timer);
}

/** Says how old the data is. The browser works that out, because the page itself may be hours old. */
export function DataAge({ since }: { since: string }) {
  const age = useSyncExternalStore(
    everySecond,
    () => {
      const minutes = Math.floor((Date.now() - Date.parse(since)) / 60_000);
      return minutes < 1 ? "less than a minute ago" : new Intl.RelativeTimeFormat("en").format(-minutes, "minute");
    },
    () => `at ${since.slice(0, 16).replace("T", " ")} UTC`,
  );
  return (
    <p className="age">
      Data fetched <time dateTime={since}>{age}</time>.
    </p>
  );
}
