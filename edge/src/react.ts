import { createElement, type ReactElement } from "react";
import { PREFIX } from "./http.js";

export interface BeaconProps {
  /** The script's address, if not `/_cupo/beacon.js`. Views are posted to `beacon` beside it. */
  src?: string;
  /** For a Content Security Policy that needs one. */
  nonce?: string;
}

/** Counts page views. Render it once, in the root layout. */
export function Beacon({ src = `${PREFIX}beacon.js`, nonce }: BeaconProps): ReactElement {
  return createElement("script", { async: true, src, nonce });
}
