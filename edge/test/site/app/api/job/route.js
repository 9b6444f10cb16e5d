import { asJob, CupoRefusal } from "@cupo/edge";
import { address, read } from "../../../data.js";

export async function GET() {
  try {
    return Response.json(await asJob("map", () => read(address("/map"))));
  } catch (error) {
    if (!(error instanceof CupoRefusal)) throw error;
    return Response.json({ reason: error.reason }, { status: 429 });
  }
}
