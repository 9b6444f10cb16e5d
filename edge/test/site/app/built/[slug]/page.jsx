import { setPage } from "@cupo/edge";
import { address, read } from "../../../data.js";

export const generateStaticParams = () => ["a", "b", "c"].map((slug) => ({ slug }));

export default async function Built({ params }) {
  const { slug } = await params;
  setPage(`/built/${slug}`);
  return <h1>{await Promise.all([read(address(`/built/${slug}`)), read(address("/built"), { cache: "force-cache" })])}</h1>;
}
