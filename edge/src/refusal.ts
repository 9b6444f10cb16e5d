import type { Verdict } from "./client.js";

/** Thrown by a guarded fetch when a call may not be made. Nothing was sent to the provider or charged. */
export class CupoRefusal extends Error {
  override readonly name = "CupoRefusal";
  readonly provider: string;
  /** The service's reason, or `unreachable` when the outage trickle has run out. */
  readonly reason: string;
  /** Seconds until the call is worth trying again. */
  readonly retryAfter: number;

  constructor(provider: string, { reason = "refused", retry_after = 60 }: Omit<Verdict, "allowed">) {
    super(`Cupo refused a call to ${provider} (${reason}). Retry in ${retry_after} s.`);
    this.provider = provider;
    this.reason = reason;
    this.retryAfter = retry_after;
  }

  /** Each of Next.js's bundles has its own copy of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return (value as Error | undefined)?.name === "CupoRefusal";
  }
}
