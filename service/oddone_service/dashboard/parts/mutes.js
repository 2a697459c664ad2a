// Muting a sensor or a fleet, and the mutes in force.

import { call, fleetApi, usePoll } from "../api.js";
import { clock, many } from "../format.js";
import { html } from "../view.js";
import { Action, Field, QuickAction } from "./action.js";
import { SensorLink } from "./basics.js";

const DURATIONS = { "1h": "1 hour", "8h": "8 hours", "1d": "1 day", "7d": "1 week", "30d": "30 days" };
const SHOWN = 5;
const mutes = (fleet) => `${fleetApi(fleet)}/mutes`;

export const Mute = ({ fleet, sensor }) => html`
  <${Action}
    label="Mute"
    title="Mute ${sensor ? "this sensor" : "the whole fleet"}"
    run=${(fields) => call("POST", mutes(fleet), { body: { sensor, ...fields } })}
  >
    <p class="muted">Alerts still open and resolve, but receivers hear of a new one only if it outlasts the mute.</p>
    <${Field} label="For">
      <select name="duration">
        ${Object.entries(DURATIONS).map(([value, label]) => html`<option value=${value}>${label}</option>`)}
      </select>
    <//>
    <${Field} label="Comment"><input name="comment" maxlength="1000" placeholder="Bearing on order" /><//>
  <//>
`;

/** Those that cover the sensor `about` or, without it, all of the fleet's, the widest first. */
export function Mutes({ fleet, about }) {
  const { data } = usePoll(mutes(fleet), { limit: 10_000 }, 10);
  const covers = ({ sensor, group }) => !about || (sensor ? sensor === about.sensor : !group || group === about.group);
  const narrowness = ({ sensor, group }) => (sensor ? 2 : group ? 1 : 0);
  const found = (data?.mutes ?? []).filter(covers).sort((a, b) => narrowness(a) - narrowness(b));
  const subject = ({ sensor, group }) =>
    sensor ? html`<${SensorLink} fleet=${fleet} sensor=${sensor} />` : group ? `Group ${group}` : "The whole fleet";
  return html`
    ${found.slice(0, SHOWN).map(
      (mute) => html`
        <div class="notice quiet" key=${mute.id}>
          <p>${subject(mute)} is muted until ${clock(mute.until)}${mute.comment && `: ${mute.comment}`}</p>
          <${QuickAction} label="Unmute" run=${() => call("DELETE", `${mutes(fleet)}/${mute.id}`)} />
        </div>
      `,
    )}
    ${found.length > SHOWN && html`<p class="muted">And ${many(found.length - SHOWN, "more mute")}</p>`}
  `;
}
