import zlib from "node:zlib";

/** How a call went, in the fields of /settle. */
export interface Outcome {
  /** False if the request never left: the connection failed, or the caller gave up first. */
  sent: boolean;
  status?: number;
  headers?: Record<string, string>;
  body?: string;
}

const BODY_BYTES = 2048;
const BODY_WAIT_MS = 1000;
const MAX_HEADERS = 100;
const PRIVATE_HEADER = /cookie|authorization|location/;

/** Watches one request to the provider go by, without holding it up, and reports the outcome once. */
export class Exchange {
  readonly #outcome: Outcome = { sent: false };
  readonly #chunks: Uint8Array[] = [];
  #bytes = 0;
  #report: ((outcome: Outcome) => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(report: (outcome: Outcome) => void) {
    this.#report = report;
  }

  sent(): void {
    this.#outcome.sent = true;
  }

  answered(status: number, headers: [string, string][]): void {
    if (status < 200) return;
    const kept: Record<string, string> = Object.create(null);
    for (const [rawName, value] of headers.slice(0, MAX_HEADERS)) {
      const name = rawName.toLowerCase();
      if (!PRIVATE_HEADER.test(name)) kept[name] = name in kept ? `${kept[name]}, ${value}` : value;
    }
    Object.assign(this.#outcome, { status, headers: kept });
    // A stream may stay open for hours.
    this.#timer = setTimeout(() => this.ended(), BODY_WAIT_MS);
  }

  received(chunk: Uint8Array): void {
    if (!this.#report) return;
    this.#chunks.push(Buffer.from(chunk.subarray(0, BODY_BYTES)));
    this.#bytes += chunk.length;
    if (this.#bytes > BODY_BYTES) this.ended();
  }

  ended(): void {
    const report = this.#report;
    if (!report) return;
    this.#report = undefined;
    clearTimeout(this.#timer);
    const { status = 0, headers } = this.#outcome;
    // Some providers put errors in small 200 replies. A large one is data, and none of Cupo's business.
    if (this.#bytes > 0 && (status >= 400 || this.#bytes <= BODY_BYTES)) {
      this.#outcome.body = decode(Buffer.concat(this.#chunks), headers?.["content-encoding"]);
    }
    report(this.#outcome);
  }
}

function decode(bytes: Buffer, encoding: string | undefined): string | undefined {
  const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH } = zlib.constants;
  const maxOutputLength = 32 * BODY_BYTES;
  try {
    let plain = bytes;
    if (encoding === "br") plain = zlib.brotliDecompressSync(bytes, { maxOutputLength, finishFlush: BROTLI_OPERATION_FLUSH });
    else if (encoding && encoding !== "identity") plain = zlib.unzipSync(bytes, { maxOutputLength, finishFlush: Z_SYNC_FLUSH });
    return plain.toString("utf8", 0, BODY_BYTES);
  } catch {
    return undefined;
  }
}
