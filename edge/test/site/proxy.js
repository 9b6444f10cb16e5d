import { withCupo } from "@cupo/edge/proxy";
import { NextResponse } from "next/server";

export default withCupo((request) => {
  const [, first, slug] = request.nextUrl.pathname.split("/");
  if (first === "pueblo") return NextResponse.rewrite(new URL(`/town/${slug}`, request.url));
  if (slug === "private") return NextResponse.redirect(new URL("/", request.url));
  return NextResponse.next({ headers: { "x-own-proxy": "ran" } });
});
