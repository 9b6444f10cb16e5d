export { asJob, setPage, type CallOptions } from "./cause.js";
export { guard, type GuardedFetch } from "./guard.js";
export { CupoRefusal } from "./refusal.js";
