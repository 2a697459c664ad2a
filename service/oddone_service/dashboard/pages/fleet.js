import { fleetApi, usePoll } from "../api.js";
import { FleetChart, FleetLegend } from "../charts/fleet.js";
import { count, many } from "../format.js";
import { alertsPage, setQuery } from "../location.js";
import { Card, Empty, Heading, Pending, Stale, Time } from "../parts/basics.js";
import { FindingsOfKind, KINDS } from "../parts/findings.js";
import { FirstEvent } from "../parts/curl.js";
import { Mute, Mutes } from "../parts/mutes.js";
import { SensorTable, STATUSES } from "../parts/sensor-table.js";
import { Signatures } from "../parts/signatures.js";
import { html } from "../view.js";

function listSensors(status) {
  setQuery({ status, q: "", offset: 0 });
  document.querySelector("input[type=search]").focus();
}

const Tally = ({ tally }) => html`
  <div class="tally">
    ${Object.entries(STATUSES).map(
      ([status, label]) => html`
        <button class="card ${status} ${tally[status] ? "" : "none"}" onClick=${() => listSensors(status)}>
          <span>${label}</span> <strong>${count(tally[status] ?? 0)}</strong>
        </button>
      `,
    )}
  </div>
`;

const Progress = ({ events, needed }) => html`
  <${Card}
    title="Collecting events for a first verdict"
    note=${
      needed
        ? `About ${many(needed, "more event")} needed, over all sensors. A gross fault is reported sooner.`
        : "A verdict needs at least three sensors that send the same signal."
    }
  >
    ${needed > 0 && html`<progress aria-label="Progress" value=${events} max=${events + needed} />`}
  <//>
`;

function Results({ fleet, about, verdict, overview, query }) {
  const dots =
    overview.points.length < overview.sensors ? "The oddest and a sample of the rest" : "One dot for each sensor";
  const note = `${dots}. The higher, the stronger the evidence that it differs from its peers.`;
  return html`
    <${Tally} tally=${about.tally} />
    ${verdict.status === "collecting" && html`<${Progress} events=${about.events} needed=${verdict.events_needed} />`}
    ${
      overview.points.length > 2 &&
      html`<${Card} title="The fleet" note=${note} controls=${html`<${FleetLegend} points=${overview.points} />`}>
        <${FleetChart} fleet=${fleet} overview=${overview} />
      <//>`
    }
    ${
      verdict.status === "ready" &&
      !overview.findings.outlier &&
      html`<${Card} title="Outliers"><${Empty}>No sensor stands out from its peers.<//><//>`
    }
    ${Object.keys(KINDS).map(
      (kind) => overview.findings[kind] && html`<${FindingsOfKind} key=${kind} fleet=${fleet} kind=${kind} />`,
    )}
    <${SensorTable} fleet=${fleet} groups=${overview.groups} query=${query} />
    <${Signatures} fleet=${fleet} />
  `;
}

export function Fleet({ fleet, query }) {
  const polls = [
    usePoll(fleetApi(fleet)),
    usePoll(`${fleetApi(fleet)}/outliers`, { limit: 1 }),
    usePoll(`${fleetApi(fleet)}/overview`),
  ];
  const [about, verdict, overview] = polls.map((poll) => poll.data);
  if (!about || !verdict || !overview) {
    return html`<${Heading} title=${fleet} /><${Pending} error=${polls.find((poll) => poll.error)?.error} />`;
  }
  const facts = [
    many(about.sensors, "sensor"),
    `${many(about.events, "event")} in the last ${about.retention}`,
    verdict.evaluated_at && html`evaluated <${Time} at=${verdict.evaluated_at} />`,
  ];
  return html`
    <${Heading} title=${fleet} facts=${facts}>
      <a class="button" href=${alertsPage(fleet)}>Alerts</a>
      <${Mute} fleet=${fleet} />
    <//>
    <${Stale} stale=${verdict.stale} />
    <${Mutes} fleet=${fleet} />
    <${about.events ? Results : FirstEvent} ...${{ fleet, about, verdict, overview, query }} />
  `;
}
