import { setPage } from "@cupo/edge";
import { notFound } from "next/navigation";
import { towns } from "../../../lib/towns";
import { current } from "../../../lib/weather";
import { DataAge } from "../../data-age";

export const revalidate = 60;
export const generateStaticParams = () => [];

const variables = { temperature_2m: "Temperature", relative_humidity_2m: "Humidity", wind_speed_10m: "Wind", cloud_cover: "Cloud" };

export default async function TownPage({ params }: { params: Promise<{ slug: string }> }) {
  const { slug } = await params;
  setPage(`/town/${slug}`);
  const town = towns.find((candidate) => candidate.slug === decodeURIComponent(slug)) ?? notFound();
  const readings = (await Promise.all(Object.keys(variables).map((variable) => current(variable, [town])))).flat();
  return (
    <>
      <h1>{town.name}</h1>
      <dl>
        {Object.values(variables).map((label, i) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{`${readings[i].value} ${readings[i].unit}`}</dd>
          </div>
        ))}
      </dl>
      <DataAge since={readings[0].fetchedAt} />
    </>
  );
}
