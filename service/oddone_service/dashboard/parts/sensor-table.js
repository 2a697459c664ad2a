// A fleet's sensors. The server searches, sorts and pages them.

import { fleetApi, usePoll } from "../api.js";
import { count, score } from "../format.js";
import { setQuery } from "../location.js";
import { html, useEffect, useState } from "../view.js";
import { Badge, Card, Empty, Filter, Pager, Pending, SensorLink, Table, Time } from "./basics.js";

export const STATUSES = { outlier: "Outliers", silent: "Silent", collecting: "Collecting", typical: "Typical" };

const ORDERS = [
  ["", "Oddest"],
  ["sensor", "Id"],
  ["events", "Busiest"],
];
const PAGE = 15;

function useSettled(value) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(setSettled, 150, value);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

export function SensorTable({ fleet, groups, query: { q = "", status, group, order, offset } }) {
  const filters = { q: useSettled(q), status, group, order: order ?? "score", offset, limit: PAGE };
  const { data, error } = usePoll(`${fleetApi(fleet)}/sensors`, filters);
  const groupNames = groups.map((span) => span.group).filter(Boolean);
  const columns = [
    [
      "Sensor",
      (row) => html`<${SensorLink} fleet=${fleet} sensor=${row.sensor} /> <span class="muted">${row.name}</span>`,
    ],
    groups.length === 1 && !groupNames.length ? null : ["Group", (row) => row.group, "wide"],
    ["Status", (row) => html`<${Badge} tone=${row.status} />`],
    ["Score", (row) => (row.score === null ? "–" : score(row.score)), "number"],
    ["Events", (row) => count(row.events), "number wide"],
    ["Last seen", (row) => html`<${Time} at=${row.last_seen} />`, "number wide muted"],
  ].filter(Boolean);
  const controls = html`
    <input
      type="search"
      aria-label="Search sensors"
      placeholder="Search ids and names"
      value=${q}
      onInput=${(event) => setQuery({ q: event.target.value, offset: 0 })}
    />
    <${Filter} label="Status" name="status" value=${status} options=${[["", "All"], ...Object.entries(STATUSES)]} />
    ${
      groupNames.length > 1 &&
      html`<${Filter} label="Group" name="group" value=${group} options=${[["", "All"], ...groupNames]} />`
    }
    <${Filter} label="Order" name="order" value=${order} options=${ORDERS} />
  `;
  return html`
    <${Card} title="Sensors" controls=${controls}>
      ${!data && html`<${Pending} error=${error} />`} ${data?.total === 0 && html`<${Empty}>No sensor matches.<//>`}
      ${
        data?.total > 0 &&
        html`<${Table} columns=${columns} rows=${data.sensors} id=${(row) => row.sensor} />
          <${Pager} total=${data.total} offset=${offset} limit=${PAGE} />`
      }
    <//>
  `;
}
