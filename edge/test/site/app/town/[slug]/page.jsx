import { setPage } from "@cupo/edge";
import { address, read } from "../../../data.js";

export const revalidate = 3600;
export const generateStaticParams = () => [];

// A slug's last word picks how the page fetches. Each call names its page, so the provider knows what it cost.
function load(slug) {
  const url = address(`/town/${slug}`);
  const [, kind, region] = /-([a-z]+)(\d*)$/.exec(slug) ?? [];
  if (kind === "request") return read(new Request(url));
  if (kind === "moved") return read(address(`/moved/town/${slug}`));
  if (kind === "region") return Promise.all([read(url), read(address(`/region/${region}`), { next: { revalidate: 3600 } })]);
  return read(url);
}

// This starts the same fetches before the page has named itself.
export async function generateMetadata({ params }) {
  return { title: String(await load((await params).slug)) };
}

export default async function Town({ params }) {
  const { slug } = await params;
  setPage(`/town/${slug}`);
  return <h1>{await load(slug)}</h1>;
}
