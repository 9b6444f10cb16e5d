// A stand-in for Open-Meteo's forecast API, with made-up figures.
import { once } from "node:events";
import { createServer } from "node:http";

const scales = {
  temperature_2m: { unit: "°C", max: 32 },
  relative_humidity_2m: { unit: "%", max: 100 },
  wind_speed_10m: { unit: "km/h", max: 45 },
  cloud_cover: { unit: "%", max: 100 },
};

/** Returns its address. */
export async function startProvider() {
  const server = createServer((request, response) => {
    const query = new URL(request.url, "http://provider").searchParams;
    const variable = query.get("current");
    if (!Object.hasOwn(scales, variable) || !query.has("latitude")) return response.writeHead(400).end();
    const { unit, max } = scales[variable];
    const hours = Date.now() / 3_600_000;
    const forecasts = query.get("latitude").split(",").map((latitude) => ({
      current: { [variable]: Math.round(max * Math.abs(Math.sin(latitude * max + hours))) },
      current_units: { [variable]: unit },
    }));
    response.writeHead(200, { "content-type": "application/json" });
    response.end(JSON.stringify(forecasts.length === 1 ? forecasts[0] : forecasts));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}
