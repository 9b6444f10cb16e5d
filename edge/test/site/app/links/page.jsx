import Link from "next/link";

export default function Links() {
  return Array.from({ length: 20 }, (_, i) => (
    <Link prefetch key={i} href={`/town/linked${i}`}>{`Town ${i};`}</Link>
  ));
}
