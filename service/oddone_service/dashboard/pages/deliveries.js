import { call, usePoll } from "../api.js";
import { count, many, sentence } from "../format.js";
import { QuickAction } from "../parts/action.js";
import { Badge, Card, Empty, Filter, Heading, Notice, Pager, Pending, Table, Time } from "../parts/basics.js";
import { Curl } from "../parts/curl.js";
import { html, useState } from "../view.js";

const PAGE = 10;
const TONES = { delivered: "good", pending: "flagged", failed: "bad" };

function Messages({ api, status }) {
  const [offset, setOffset] = useState(0);
  const { data, error } = usePoll(`${api}/deliveries`, { status, offset, limit: PAGE });
  if (!data) return html`<${Pending} error=${error} />`;
  if (!data.total) return html`<${Empty}>No ${status} messages.<//>`;
  const resend = (row) =>
    html`<${QuickAction} label="Resend" run=${() => call("POST", `${api}/deliveries/${row.id}/resend`)} />`;
  const columns = [
    [
      "Message",
      (row) =>
        html`${sentence(row.type.replace(".", " "))}
          <p class="muted">${row.fleet}${row.count > 1 && `, ${many(row.count, "alert")}`}</p>`,
    ],
    [
      "Status",
      (row) =>
        html`<${Badge} tone=${TONES[row.status]}>${row.status}<//>
          <p class="muted">${row.error}</p>`,
    ],
    ["Attempts", (row) => count(row.attempts), "number wide"],
    ["Created", (row) => html`<${Time} at=${row.created_at} />`, "number wide muted"],
    ["Action", (row) => row.error && resend(row), "action"],
  ];
  return html`
    <${Table} columns=${columns} rows=${data.deliveries} id=${(row) => row.id} />
    <${Pager} total=${data.total} offset=${offset} limit=${PAGE} onChange=${setOffset} />
  `;
}

function Receiver({ webhook, status }) {
  const api = `v1/webhooks/${webhook.id}`;
  const [tested, setTested] = useState(false);
  const enable = () => call("PATCH", api, { body: { enabled: true } });
  async function test() {
    setTested(false);
    const { error } = await call("POST", `${api}/test`);
    if (error) throw new Error(`The test failed: ${error}`);
    setTested(true);
  }
  const note = [
    webhook.description && webhook.url,
    webhook.format,
    webhook.fleets.join(", ") || "all fleets",
    webhook.kinds.join(", "),
    webhook.pending && `${count(webhook.pending)} pending`,
    webhook.skipped && `${many(webhook.skipped, "alert")} skipped`,
  ]
    .filter(Boolean)
    .join(" · ");
  const controls = html`
    ${tested && html`<${Badge} tone="good">test delivered<//>`}
    ${!webhook.enabled && html`<${QuickAction} label="Enable" run=${enable} />`}
    ${
      webhook.failed > 0 &&
      html`<${QuickAction}
        label="Resend ${count(webhook.failed)} failed"
        run=${() => call("POST", `${api}/deliveries/resend`)}
      />`
    }
    <${QuickAction} label="Send a test" run=${test} />
  `;
  const trouble = [
    !webhook.enabled && "This receiver is disabled.",
    webhook.last_error && `The last attempt failed: ${webhook.last_error}`,
  ];
  return html`
    <${Card} title=${webhook.description || webhook.url} note=${note} controls=${controls}>
      ${trouble.some(Boolean) && html`<div class="padded"><${Notice}>${trouble.filter(Boolean).join(" ")}<//></div>`}
      <${Messages} key=${status} api=${api} status=${status} />
    <//>
  `;
}

export function Deliveries({ query: { status, offset } }) {
  const { data, error } = usePoll("v1/webhooks", { offset, limit: PAGE });
  return html`
    <${Heading} title="Deliveries" facts=${["What each webhook receiver was told, and what is still to be sent"]}>
      ${
        data?.total > 0 &&
        html`<${Filter}
          label="Status"
          name="status"
          value=${status}
          options=${[["", "All"], ...Object.keys(TONES)]}
          resets=${[]}
        />`
      }
    <//>
    ${!data && html`<${Pending} error=${error} />`}
    ${
      data?.total === 0 &&
      html`<${Card} title="Add a receiver" note="Alerts can go to your own endpoint, to Slack or to Alertmanager.">
        <${Curl} path="v1/webhooks" body='{"url": "https://example.com/hooks/oddone"}' />
      <//>`
    }
    ${data?.webhooks.map((webhook) => html`<${Receiver} key=${webhook.id} webhook=${webhook} status=${status} />`)}
    ${data && html`<${Pager} total=${data.total} offset=${offset} limit=${PAGE} />`}
  `;
}
