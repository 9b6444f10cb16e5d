import { revalidateTag } from "next/cache";

/** The scheduler's entry point. If Cupo refuses the next pass, the map keeps its last data and shows its age. */
export function GET(request: Request): Response {
  const secret = process.env.CRON_SECRET;
  if (!secret || request.headers.get("authorization") !== `Bearer ${secret}`) return new Response(null, { status: 401 });
  revalidateTag("map", "max");
  return Response.json({ queued: true });
}
