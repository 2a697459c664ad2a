import { usePoll } from "../api.js";
import { compact, count, many } from "../format.js";
import { fleetPage } from "../location.js";
import { Badge, Heading, Pager, Pending, Table, Time } from "../parts/basics.js";
import { FirstEvent } from "../parts/curl.js";
import { html } from "../view.js";

const PAGE = 50;

const Verdict = ({ status, stale, tally: { outlier, silent } }) => html`
  <div class="badges">
    ${outlier > 0 && html`<${Badge} tone="outlier">${many(outlier, "outlier")}<//>`}
    ${silent > 0 && html`<${Badge} tone="silent">${count(silent)} silent<//>`}
    ${status === "ready" && !outlier && html`<${Badge} tone="good">no outliers<//>`}
    ${status === "collecting" && html`<${Badge} tone="collecting" />`}
    ${stale && html`<${Badge} tone="flagged">stale<//>`}
  </div>
`;

const COLUMNS = [
  ["Fleet", ({ fleet }) => html`<a class="id" href=${fleetPage(fleet)}>${fleet}</a>`],
  ["Verdict", (fleet) => html`<${Verdict} ...${fleet} />`],
  ["Sensors", (fleet) => count(fleet.sensors), "number"],
  ["Events", (fleet) => compact(fleet.events), "number wide"],
  ["Evaluated", ({ evaluated_at: at }) => (at ? html`<${Time} at=${at} />` : "not yet"), "number wide muted"],
];

export function Fleets({ query: { offset } }) {
  const { data, error } = usePoll("v1/fleets", { offset, limit: PAGE });
  if (!data) return html`<${Pending} error=${error} />`;
  return html`
    <${Heading} title="Fleets" facts=${[many(data.total, "fleet")]} />
    ${
      data.total
        ? html`<div class="card">
            <${Table} columns=${COLUMNS} rows=${data.fleets} id=${(row) => row.fleet} />
            <${Pager} total=${data.total} offset=${offset} limit=${PAGE} />
          </div>`
        : html`<${FirstEvent} />`
    }
  `;
}
