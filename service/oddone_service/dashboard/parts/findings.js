// Findings, of a fleet or of one sensor.

import { fleetApi, usePoll } from "../api.js";
import { count, many, score } from "../format.js";
import { sensorPage } from "../location.js";
import { html, useState } from "../view.js";
import { Badge, Card, Pager, Pending, SensorLink } from "./basics.js";

export const KINDS = {
  outlier: ["Outliers", "Different from their peers, oddest first"],
  contamination: ["Contaminated", "A known fault, or an outlier's, in some of their events"],
  split: ["Splits", "The sensors fall into camps"],
  shift: ["Shifts", "The sensors have changed together"],
  drift: ["Drifting", "Different from their own past"],
  rate: ["Unusual rates", "Far more or fewer events than they used to send"],
  silent: ["Silent", "Quiet for longer than usual"],
};

const PAGE = 10;

/** Who a finding or an alert is about. */
export const Subject = ({ fleet, about: { sensor, group, signal } }) =>
  sensor === null
    ? html`<strong>${group ? `Group ${group}` : "The whole fleet"}</strong>`
    : html`<${SensorLink} fleet=${fleet} sensor=${sensor} signal=${signal === "default" ? null : signal} />`;

export const whereSeen = ({ signal, window }) =>
  [signal !== "default" && signal, window && `last ${window}`].filter(Boolean).join(" · ");

export const Reasons = ({ reasons }) =>
  html`<ul class="reasons">
    ${reasons.map((reason) => html`<li>${reason}</li>`)}
  </ul>`;

const SubjectLead = ({ fleet, finding }) => html`
  <${Subject} fleet=${fleet} about=${finding} />
  <p class="muted">${whereSeen(finding)}</p>
`;

function KindLead({ fleet, finding }) {
  const view = sensorPage(fleet, finding.sensor, { signal: finding.signal, window: finding.window });
  return html`
    <${Badge} tone=${finding.kind} />
    ${whereSeen(finding) && html`<p class="muted"><a href=${view}>${whereSeen(finding)}</a></p>`}
  `;
}

const Camp = ({ fleet, size, examples }) => html`
  <p class="camp">
    <span class="muted">${many(size, "sensor")}:</span>
    ${examples.slice(0, 5).map((sensor) => html`<${SensorLink} fleet=${fleet} sensor=${sensor} />`)}
    ${size > 5 && html`<span class="muted">and ${count(size - 5)} more</span>`}
  </p>
`;

/** Each is led by its subject or, on a sensor's own page, by its kind. */
export const FindingList = ({ fleet, findings, bySubject }) => html`
  <ol class="findings">
    ${findings.map(
      (finding) => html`
        <li key=${JSON.stringify([finding.kind, finding.sensor, finding.group, finding.signal, finding.signature])}>
          <div><${bySubject ? SubjectLead : KindLead} fleet=${fleet} finding=${finding} /></div>
          <div>
            <${Reasons} reasons=${finding.reasons} />
            ${finding.camps?.map((camp) => html`<${Camp} fleet=${fleet} ...${camp} />`)}
          </div>
          <p class="score" title="The strength of the evidence">
            <span class="muted">score</span> ${score(finding.score)}
          </p>
        </li>
      `,
    )}
  </ol>
`;

export function FindingsOfKind({ fleet, kind }) {
  const [offset, setOffset] = useState(0);
  const { data, error } = usePoll(`${fleetApi(fleet)}/findings`, { kind, offset, limit: PAGE });
  const [title, note] = KINDS[kind];
  return html`
    <${Card} title=${title} note=${note}>
      ${
        data
          ? html`<${FindingList} fleet=${fleet} findings=${data.findings} bySubject />
              <${Pager} total=${data.total} offset=${offset} limit=${PAGE} onChange=${setOffset} />`
          : html`<${Pending} error=${error} />`
      }
    <//>
  `;
}
