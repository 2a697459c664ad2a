// A sensor's line over its peers' range, bin by bin or period by period.

import { html } from "../view.js";
import { axis, Chart, colour, fitLabels } from "./chart.js";

export const peersRange = ({ peers }, format) => (peers ? `${format(peers.low)} – ${format(peers.high)}` : "–");

export const Legend = () => html`
  <p class="legend"><span class="own">This sensor</span><span class="range">Middle 90% of peers</span></p>
`;

function shade(plot, stretch) {
  if (!stretch) return;
  const [left, right] = stretch.map((at) => plot.valToPos(at, "x", true));
  plot.ctx.save();
  plot.ctx.fillStyle = colour("stretch")();
  plot.ctx.fillRect(left, plot.bbox.top, right - left, plot.bbox.height);
  plot.ctx.restore();
}

function options(state) {
  const stepped = uPlot.paths.stepped({ align: 1 });
  const line = (name, width) => ({ stroke: colour(name), width, paths: stepped, points: { show: false } });
  const linear = (_, low, high) => (state().fromZero ? [0, 1.08 * high || 1] : uPlot.rangeNum(low, high, 0.1, true));
  const y = state().logarithmic ? { distr: 3, range: (_, low, high) => [low / 1.2, high * 1.2] } : { range: linear };
  return {
    padding: [10, 36, 0, 0],
    scales: { x: { time: false }, y },
    series: [{}, line("band", 0), line("band", 0), line("peers", 1), line("own", 2)],
    bands: [{ series: [1, 2], fill: colour("band") }],
    axes: [
      axis({
        size: 30,
        gap: 8,
        space: () => 30 + 8 * state().tick(0).length,
        incrs: [1, 2, 5, 10, 20, 25, 50, 100, 200, 500],
        grid: { show: false },
        values: (_, splits) => splits.map((at) => (at < state().figures.length ? state().tick(at) : "")),
      }),
      axis({
        size: fitLabels,
        space: 40,
        values: (_, splits) => splits.map((value) => (value === null ? "" : state().format(value))),
      }),
    ],
    hooks: { drawClear: [(plot) => shade(plot, state().stretch)] },
  };
}

/** Figure `at` is drawn from `at` to `at + 1`. `tick` names its start, and `describe` the whole of it. */
export function BandChart(props) {
  const { label, figures, format, describe } = props;
  const closed = [...figures, figures.at(-1)];
  const peers = ["high", "low", "median"].map((name) => closed.map((figure) => figure.peers?.[name] ?? null));
  const data = [closed.map((_, at) => at), ...peers, closed.map((figure) => figure.own)];
  const pick = (plot) => Math.max(0, Math.min(figures.length - 1, Math.floor(plot.posToVal(plot.cursor.left, "x"))));
  const tip = (at) =>
    figures[at] &&
    html`
      <strong>${describe(at)}</strong>
      <p>This sensor: ${figures[at].own === null ? "no events" : format(figures[at].own)}</p>
      <p class="muted">Peers: ${peersRange(figures[at], format)}</p>
    `;
  return html`<${Chart}
    key=${props.logarithmic}
    height=${props.height ?? 200}
    state=${props}
    ...${{ label, data, options, pick, tip }}
  />`;
}
