import { asJob } from "@cupo/edge";
import { address, read } from "../../../data.js";

export async function GET() {
  return Response.json(await asJob("cached", () => read(address("/cached"), { next: { revalidate: 1 } })));
}
