// The frame around every page, and which page an address names.

import { forgetKey, server, storedKey } from "./api.js";
import { useLocation } from "./location.js";
import { Alerts } from "./pages/alerts.js";
import { Deliveries } from "./pages/deliveries.js";
import { Fleet } from "./pages/fleet.js";
import { Fleets } from "./pages/fleets.js";
import { KeyPrompt } from "./pages/key.js";
import { Sensor } from "./pages/sensor.js";
import { Heading, Notice } from "./parts/basics.js";
import { html, render, useLayoutEffect, useRef, useState } from "./view.js";

const PAGES = [
  [/^(?:fleets\/?)?$/, Fleets],
  [/^fleets\/(?<fleet>[^/]+)\/?$/, Fleet],
  [/^fleets\/(?<fleet>[^/]+)\/sensors\/(?<sensor>.+)$/, Sensor],
  [/^alerts\/?$/, Alerts],
  [/^deliveries\/?$/, Deliveries],
];
const SECTIONS = { fleets: "Fleets", alerts: "Alerts", deliveries: "Deliveries" };

const NotFound = () =>
  html`<${Heading} title="No such page" />
    <p><a href="#/">See all fleets</a></p>`;

function resolve(path) {
  const [pattern, Page] = PAGES.find(([pattern]) => pattern.test(path)) ?? [/^/, NotFound];
  const parts = Object.entries(path.match(pattern).groups ?? {});
  try {
    return [Page, Object.fromEntries(parts.map(([name, part]) => [name, decodeURIComponent(part)]))];
  } catch {
    return [NotFound, {}];
  }
}

function signOut() {
  forgetKey();
  location.reload();
}

function App() {
  const { path, query } = useLocation();
  const [locked, setLocked] = useState(false);
  const [reachable, setReachable] = useState(true);
  const main = useRef();
  const shown = useRef(path);
  useLayoutEffect(() => {
    server.addEventListener("locked", () => setLocked(true));
    server.addEventListener("reached", () => setReachable(true));
    server.addEventListener("unreachable", () => setReachable(false));
  }, []);
  useLayoutEffect(() => {
    if (shown.current === path) return;
    shown.current = path;
    main.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);

  const [Page, names] = resolve(path);
  const section = path.split("/")[0] || "fleets";
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <header class="bar">
      <a class="brand" href="#/"><img src="static/icon.svg" alt="" /><span>oddone</span></a>
      <nav aria-label="Sections">
        ${Object.entries(SECTIONS).map(
          ([name, label]) => html`<a href="#/${name}" aria-current=${name === section ? "page" : null}>${label}</a>`,
        )}
        <a href="docs">API</a>
      </nav>
      ${storedKey() && !locked && html`<button onClick=${signOut}>Sign out</button>`}
    </header>
    <main ref=${main} tabindex="-1">
      ${!reachable && html`<${Notice}>The server or its store is not answering, so this may be out of date.<//>`}
      ${
        locked
          ? html`<${KeyPrompt} onAccepted=${() => setLocked(false)} />`
          : html`<${Page} key=${path} query=${query} ...${names} />`
      }
    </main>
  `;
}

render(html`<${App} />`, document.body.appendChild(document.createElement("div")));
