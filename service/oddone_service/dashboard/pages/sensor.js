import { call, fleetApi, named, usePoll } from "../api.js";
import { many } from "../format.js";
import { alertsPage, fleetPage, setQuery } from "../location.js";
import { Action } from "../parts/action.js";
import { Badge, Card, Heading, Pending, Stale, Time } from "../parts/basics.js";
import { FindingList } from "../parts/findings.js";
import { Mute, Mutes } from "../parts/mutes.js";
import { Profile } from "../parts/profile.js";
import { SaveSignature } from "../parts/signatures.js";
import { html, useEffect, useState } from "../view.js";

export function Sensor({ fleet, sensor, query }) {
  const { signal, window } = query;
  const api = (collection) => named(`${fleetApi(fleet)}/${collection}`, sensor);
  const { data, error } = usePoll(api("sensors"));
  const profile = usePoll(api("profiles"), { signal, window }, 10);
  const alert = usePoll("v1/alerts", { fleet, sensor, status: "open" }, 10).data?.alerts[0];
  const [done, setDone] = useState("");
  // The server picks the signal and window in which the sensor is oddest. They must not change under the reader.
  useEffect(() => {
    const shown = profile.data;
    if (shown?.signal && !window && (signal ?? shown.signal) === shown.signal) {
      setQuery({ signal: shown.signal, window: shown.window });
    }
  }, [profile.data]);
  if (!data) return html`<${Heading} title=${sensor} fleet=${fleet} /><${Pending} error=${error} />`;

  const repair = () =>
    call("POST", api("repairs")).then(() => setDone("Marked as repaired. Its history starts afresh."));
  const retire = () => call("DELETE", api("sensors")).then(() => location.replace(fleetPage(fleet)));
  const saved = (name) => setDone(`Saved as ${name}. Sensors that share this fault are listed on the fleet's page.`);
  const facts = [
    data.name,
    data.group && `group ${data.group}`,
    many(data.events, "event"),
    data.last_seen && html`last seen <${Time} at=${data.last_seen} />`,
    alert && html`<a href=${alertsPage(fleet)}>alert opened <${Time} at=${alert.opened_at} /></a>`,
    data.status === "collecting" && data.events_needed && `needs about ${many(data.events_needed, "more event")}`,
  ];
  return html`
    <${Heading} title=${sensor} fleet=${fleet} badge=${html`<${Badge} tone=${data.status} />`} facts=${facts}>
      <${Mute} fleet=${fleet} sensor=${sensor} />
      <${SaveSignature} fleet=${fleet} sensor=${sensor} signal=${profile.data?.signal} onSaved=${saved} />
      <${Action} label="Mark repaired" title="Mark this sensor as repaired?" run=${repair}>
        <p class="muted">Its alerts are resolved, and its events so far no longer count. This cannot be undone.</p>
      <//>
      <${Action} label="Retire" title="Retire this sensor?" danger run=${retire}>
        <p class="muted">
          It is forgotten and its alerts are resolved. If it reports again, it starts as a new sensor.
        </p>
      <//>
    <//>
    <p class="notice good" role="status">${done}</p>
    <${Stale} stale=${data.stale} />
    <${Mutes} fleet=${fleet} about=${data} />
    ${
      data.findings.length > 0 &&
      html`<${Card} title="Findings"><${FindingList} fleet=${fleet} findings=${data.findings} /><//>`
    }
    <${profile.data ? Profile : Pending} profile=${profile.data} asked=${query} error=${profile.error} />
  `;
}
