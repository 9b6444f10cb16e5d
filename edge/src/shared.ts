/**
 * Returns the process's one value of this name. Next.js bundles the proxy, pages and route handlers apart,
 * each with its own copy of this package, so a module variable would exist several times over.
 */
export function shared<T>(name: string, create: () => T): T {
  const slots = globalThis as Record<symbol, T | undefined>;
  return (slots[Symbol.for(`cupo.${name}`)] ??= create());
}
