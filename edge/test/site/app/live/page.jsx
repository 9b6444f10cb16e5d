import { headers } from "next/headers";
import { address, read } from "../../data.js";

export default async function Live() {
  const userAgent = (await headers()).get("user-agent");
  return <h1>{await read(address("/live"), { cupo: { userAgent } })}</h1>;
}
