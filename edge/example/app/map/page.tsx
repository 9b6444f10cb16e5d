import { mapReadings } from "../../lib/map";
import { towns } from "../../lib/towns";
import { DataAge } from "../data-age";

export const metadata = { title: "Temperature map" };

export default async function MapPage() {
  const readings = await mapReadings();
  return (
    <>
      <h1>Temperature map</h1>
      <svg viewBox="0 0 660 480">
        <title>Temperature in each town</title>
        {towns.map((town, i) => (
          <g key={town.slug} transform={`translate(${(town.longitude + 9.6) * 50} ${(44 - town.latitude) * 58})`}>
            <circle r="17" fill={`hsl(${220 - readings[i].value * 6} 80% 78%)`} />
            <text y="5">{Math.round(readings[i].value)}°</text>
            <text y="33">{town.name}</text>
          </g>
        ))}
      </svg>
      <DataAge since={readings[0].fetchedAt} />
    </>
  );
}
