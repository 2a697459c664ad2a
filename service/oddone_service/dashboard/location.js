// Pages and their filters live in the address's fragment, so every view can be linked to.

import { useEffect, useState } from "./view.js";

export const alertsPage = (fleet) => withQuery("#/alerts", { fleet });
export const fleetPage = (fleet) => `#/fleets/${encodeURIComponent(fleet)}`;
export const sensorPage = (fleet, sensor, query) =>
  withQuery(`${fleetPage(fleet)}/sensors/${encodeURIComponent(sensor)}`, query);

/** Empty parameters are left out. */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

function current() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function useLocation() {
  const [where, setWhere] = useState(current);
  useEffect(() => {
    const follow = () => setWhere(current());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return where;
}

/** Change some of this page's parameters, without adding to the history. */
export function setQuery(changes) {
  const { path, query } = current();
  history.replaceState(null, "", withQuery(`#/${path}`, { ...query, ...changes }));
  dispatchEvent(new Event("hashchange"));
}
