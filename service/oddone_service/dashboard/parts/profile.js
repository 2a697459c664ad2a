// One signal of a sensor, beside its peers.

import { BandChart, Legend, peersRange } from "../charts/band.js";
import { clock, fromNow, many, percentile, readings, share } from "../format.js";
import { html } from "../view.js";
import { Card, Empty, Filter, Table } from "./basics.js";

const valuesOf = ({ own, peers }) => [own, peers?.low, peers?.high];

function Own({ figure: { own, peers }, format }) {
  const side = peers && (own > peers.high ? "above" : own < peers.low && "below");
  const mark =
    side && html`<span role="img" aria-label="${side} the peers' range">${side === "above" ? "▲" : "▼"}</span>`;
  return html`<span class=${side ? "beyond" : ""}>${mark} ${format(own)}</span>`;
}

const comparison = (figureOf, format) => [
  ["Sensor", (row) => html`<${Own} figure=${figureOf(row)} format=${format} />`, "number"],
  ["Peers", (row) => (figureOf(row).peers ? format(figureOf(row).peers.median) : "–"), "number"],
  ["Their range", (row) => peersRange(figureOf(row), format), "number muted wide"],
];

function Symbols({ symbols }) {
  const largest = Math.max(...symbols.flatMap((row) => valuesOf(row.share)).filter(Boolean));
  const at = (value) => `${100 * Math.sqrt(value / largest)}%`;
  const strip = ({ share: { own, peers } }) => html`
    <div class="strip" aria-hidden="true">
      ${peers && html`<i class="range" style=${{ left: at(peers.low), right: `calc(100% - ${at(peers.high)})` }} />`}
      ${peers && html`<i class="median" style=${{ left: at(peers.median) }} />`}
      <i class="own" style=${{ left: at(own) }} />
    </div>
  `;
  const columns = [
    ["Symbol", (row) => html`<span class="symbol" title=${row.symbol}>${row.symbol}</span>`],
    ["Share (√ scale)", strip, "plot"],
    ...comparison((row) => row.share, share),
  ];
  return html`
    <${Card}
      title="Distribution"
      note="Share of its events, the most different symbols first"
      controls=${html`<${Legend} />`}
    >
      <${Table} columns=${columns} rows=${symbols} id=${(row) => row.symbol} />
    <//>
  `;
}

function Values({ bins, logarithmic, percentiles }) {
  const edge = readings([bins[0].low, bins.at(-1).high]);
  const format = readings(percentiles.flatMap((row) => valuesOf(row.value)));
  const columns = [
    ["Percentile", (row) => percentile(row.percentile).split(" ")[0]],
    ...comparison((row) => row.value, format),
  ];
  return html`
    <div class="pair">
      <${Card}
        title="Distribution"
        note="Share of its values${logarithmic ? ", on a logarithmic axis" : ""}"
        controls=${html`<${Legend} />`}
      >
        <${BandChart}
          label="The sensor's values, over its peers' range"
          figures=${bins.map((bin) => bin.share)}
          format=${share}
          tick=${(at) => edge(bins[at].low)}
          describe=${(at) => `${edge(bins[at].low)} to ${edge(bins[at].high)}`}
          height=${250}
          fromZero
        />
      <//>
      <${Card} title="Percentiles" note="Marked where beyond the peers' range">
        <${Table} columns=${columns} rows=${percentiles} id=${(row) => row.percentile} />
      <//>
    </div>
  `;
}

function onset({ history, began, ended }) {
  const until = ended ? `, and ended about ${clock(ended)}` : "";
  return began === history[0].start
    ? `It has differed since the start of its history, at ${clock(began)}${until}.`
    : `The difference began about ${clock(began)} (${fromNow(began)})${until}.`;
}

function History(profile) {
  const { history, began, ended, followed_symbol: symbol, followed_percentile: level } = profile;
  const subject = symbol === null ? percentile(level) : `Share of ${symbol}`;
  const followed = history.map((period) => period.followed);
  const rates = history.map((period) => period.events_per_minute);
  const length = (period) => new Date(period.end) - new Date(period.start);
  const brief = length({ start: history[0].start, end: history.at(-1).end }) < 600_000;
  const uneven = history.length > 3 && length(history[1]) > 1.5 * length(history.at(-2));
  const values = followed.flatMap(valuesOf).filter(Number.isFinite);
  const logarithmic = symbol === null && Math.min(...values) > 0 && Math.max(...values) > 20 * Math.min(...values);
  const note = [subject, logarithmic && ", on a logarithmic axis", uneven && ". Older steps cover longer periods"];
  const at = (edge, time) => history.findIndex((period) => period[edge] === time);
  const time = {
    tick: (at) => clock(history[at].start, brief),
    describe: (at) => `${clock(history[at].start, true)} to ${clock(history[at].end, true)}`,
  };
  return html`
    <div class="pair">
      <${Card} title="History" note=${note}>
        <${BandChart}
          label="${subject} over time, with the peers' range"
          figures=${followed}
          format=${symbol === null ? readings(values) : share}
          stretch=${began && [at("start", began), ended ? at("end", ended) + 1 : history.length]}
          fromZero=${symbol !== null}
          logarithmic=${logarithmic}
          ...${time}
        />
        ${began && html`<p class="padded onset">${onset(profile)}</p>`}
      <//>
      <${Card} title="Rate" note="Events a minute">
        <${BandChart}
          label="Events a minute over time, with the peers' range"
          figures=${rates}
          format=${readings([0, ...rates.flatMap(valuesOf)])}
          fromZero
          ...${time}
        />
      <//>
    </div>
  `;
}

export function Profile({ profile, asked }) {
  const { signal, signals, window, windows, events, peers, symbols, bins, history } = profile;
  return html`
    <div class="controls toolbar">
      ${
        signals.length > 1 &&
        html`<${Filter}
          label="Signal"
          name="signal"
          value=${asked.signal ?? signal ?? ""}
          options=${signals}
          resets=${["window"]}
        />`
      }
      <${Filter} label="Window" name="window" value=${asked.window ?? window} options=${windows} />
      ${events > 0 && html`<span class="muted">${many(events, "event")}, drawn beside ${many(peers, "peer")}</span>`}
    </div>
    ${!events && html`<div class="card"><${Empty}>It sent no events of this signal in the last ${window}.<//></div>`}
    ${symbols.length > 0 && html`<${Symbols} symbols=${symbols} />`}
    ${bins.length > 0 && html`<${Values} ...${profile} />`} ${history.length > 1 && html`<${History} ...${profile} />`}
  `;
}
