import { usePoll } from "../api.js";
import { count } from "../format.js";
import { fleetPage, setQuery } from "../location.js";
import { Badge, Card, Empty, Filter, Heading, Pager, Pending, Stale, Time } from "../parts/basics.js";
import { KINDS, Reasons, Subject, whereSeen } from "../parts/findings.js";
import { html } from "../view.js";

const PAGE = 20;

const Alert = ({ alert }) => html`
  <li>
    <div>
      <${Subject} fleet=${alert.fleet} about=${alert} /> <span class="muted">${alert.name}</span>
      <p class="muted">
        <a href=${fleetPage(alert.fleet)}>${alert.fleet}</a>${whereSeen(alert) && ` · ${whereSeen(alert)}`}
      </p>
    </div>
    <${Reasons} reasons=${alert.reasons} />
    <div class="aside">
      <div class="badges">
        ${alert.muted && html`<${Badge} tone="muted" />`}
        ${alert.kinds.map((kind) => html`<${Badge} tone=${alert.resolved_at ? "" : kind}>${kind}<//>`)}
      </div>
      <p class="muted">opened <${Time} at=${alert.opened_at} /></p>
      ${alert.resolved_at && html`<p class="muted">${alert.resolution} <${Time} at=${alert.resolved_at} /></p>`}
    </div>
  </li>
`;

/** Each list keeps its offset in the address, under its status. */
function AlertList({ title, status, empty, query }) {
  const offset = query[status];
  const { data, error } = usePoll("v1/alerts", { status, fleet: query.fleet, kind: query.kind, offset, limit: PAGE });
  return html`
    <${Card} title=${title} controls=${data?.total > 0 && html`<${Badge}>${count(data.total)}<//>`}>
      ${!data && html`<${Pending} error=${error} />`} ${data?.total === 0 && html`<${Empty}>${empty}<//>`}
      ${
        data?.total > 0 &&
        html`<ol class="findings">
            ${data.alerts.map((alert) => html`<${Alert} key=${alert.id} alert=${alert} />`)}
          </ol>
          <${Pager}
            total=${data.total}
            offset=${offset}
            limit=${PAGE}
            onChange=${(to) => setQuery({ [status]: to })}
          />`
      }
    <//>
  `;
}

export function Alerts({ query }) {
  const fleets = usePoll("v1/fleets", {}, 15).data?.fleets ?? [];
  const names = fleets.map((about) => about.fleet);
  const stale = fleets.some((about) => about.stale && (query.fleet ?? about.fleet) === about.fleet);
  const filter = (label, name, values) => html`
    <${Filter}
      label=${label}
      name=${name}
      value=${query[name]}
      options=${[["", "All"], ...values]}
      resets=${["open", "resolved"]}
    />
  `;
  return html`
    <${Heading} title="Alerts" facts=${["One for each problem, from when it opens until it is resolved"]}>
      ${filter("Fleet", "fleet", names)}${filter("Kind", "kind", Object.keys(KINDS))}
    <//>
    <${Stale} stale=${stale} />
    <${AlertList} title="Open" status="open" empty="No alert is open." query=${query} />
    <${AlertList} title="Resolved" status="resolved" empty="None has been resolved yet." query=${query} />
  `;
}
