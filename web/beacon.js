// Tells Cupo of each page view. It posts to "beacon" beside its own address.
(() => {
  const loaded = Symbol.for("cupo.beacon");
  if (window[loaded]) return;
  window[loaded] = true;

  const endpoint = new URL("beacon", document.currentScript.src);
  let counted;
  const view = () => {
    if (document.prerendering || counted === location.pathname) return;
    counted = location.pathname;
    // A string goes as text/plain, which needs no CORS preflight.
    navigator.sendBeacon(endpoint, JSON.stringify({ path: counted }));
  };

  for (const name of ["pushState", "replaceState"]) {
    const navigate = history[name];
    history[name] = (...args) => {
      navigate.apply(history, args);
      view();
    };
  }
  addEventListener("popstate", view);
  addEventListener("pageshow", (event) => {
    if (!event.persisted) return;
    counted = undefined;
    view();
  });
  document.addEventListener("prerenderingchange", view);
  view();
})();
