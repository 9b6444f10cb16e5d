import { setPage } from "@cupo/edge";
import { address, read } from "../../../data.js";

export const revalidate = 3;
export const generateStaticParams = () => [];

export default async function Stale({ params }) {
  const { slug } = await params;
  setPage(`/stale/${slug}`);
  return <h1>{await read(address(`/stale/${slug}`))}</h1>;
}
