import Link from "next/link";
import { towns } from "../lib/towns";

export default function Home() {
  return (
    <>
      <h1>Weather by town</h1>
      <p>The figures are made up. Each town page costs four provider calls to render.</p>
      <ul>
        {towns.map(({ slug, name }) => (
          <li key={slug}>
            {/* A prefetch renders its page, so this list would cost 48 calls to look at. */}
            <Link href={`/town/${slug}`} prefetch={false}>
              {name}
            </Link>
          </li>
        ))}
      </ul>
    </>
  );
}
