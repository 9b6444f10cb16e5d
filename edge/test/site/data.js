import { guard } from "@cupo/edge";

export const weather = guard("weather");

export const address = (path) => process.env.PROVIDER_URL + path;

export async function read(input, init) {
  return (await (await weather(input, init)).json()).data;
}
