import { asJob } from "@cupo/edge";
import { unstable_cache } from "next/cache";
import { towns } from "./towns";
import { current } from "./weather";

/** One pass over every town. It is kept until the cron route asks for the next. */
export const mapReadings = unstable_cache(() => asJob("map", () => current("temperature_2m", towns)), ["map"], { tags: ["map"] });
