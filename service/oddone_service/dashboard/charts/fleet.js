// The whole fleet as dots: along by group and id, and up by score.

import { compact, score } from "../format.js";
import { sensorPage } from "../location.js";
import { html } from "../view.js";
import { axis, Chart, colour, fitLabels, font } from "./chart.js";

// Each class of dot, with its colour and its size, in the order in which they are drawn.
const DOTS = {
  typical: ["typical", 6],
  collecting: ["collecting", 6],
  silent: ["silent", 9],
  "other finding": ["amber", 9],
  outlier: ["outlier", 11],
};
const NAMED = 10;
const REACH = 20; // pixels

const classOf = ({ status, kind }) => (kind && ["typical", "collecting"].includes(status) ? "other finding" : status);
const heightOf = (point) => Math.max(0, point.score ?? 0);
const shortened = (text) => (text.length > 24 ? `…${text.slice(-23)}` : text);
const place = (plot, point, canvas) => [
  plot.valToPos(point.position, "x", canvas),
  plot.valToPos(heightOf(point), "y", canvas),
];

function nameOddest(plot, points) {
  const { ctx, bbox } = plot;
  const unit = devicePixelRatio;
  const taken = [];
  ctx.save();
  Object.assign(ctx, { font: font(unit, 600), fillStyle: colour("text")(), textAlign: "left", textBaseline: "middle" });
  Object.assign(ctx, { strokeStyle: colour("surface")(), lineWidth: 6 * unit, lineJoin: "round" });
  const odd = points.filter((point) => point.kind).sort((a, b) => heightOf(b) - heightOf(a));
  for (const point of odd.slice(0, NAMED)) {
    const [x, y] = place(plot, point, true);
    const width = ctx.measureText(shortened(point.sensor)).width;
    const fits = (left) =>
      left >= bbox.left &&
      left + width <= bbox.left + bbox.width &&
      ![...taken, ...odd.map((other) => [...place(plot, other, true), 0])].some(
        ([start, middle, length]) =>
          Math.abs(middle - y) < 13 * unit && start - 5 * unit < left + width && left < start + length + 5 * unit,
      );
    const left = [x + 10 * unit, x - 10 * unit - width].find(fits);
    if (left === undefined) continue;
    ctx.strokeText(shortened(point.sensor), left, y);
    ctx.fillText(shortened(point.sensor), left, y);
    taken.push([left, y, width]);
  }
  ctx.restore();
}

function options(state) {
  const dots = ([name, size]) => ({
    paths: () => null,
    points: { show: true, size, width: 0, stroke: colour(name), fill: colour(name) },
  });
  const groups = () => (state().groups.length > 1 ? state().groups : []);
  const groupNames = (plot) =>
    groups().map(({ group, sensors }) => {
      const name = shortened(group ?? "no group");
      return (plot.width - 50) * (sensors / state().sensors) > 7 * name.length ? name : "";
    });
  return {
    padding: [14, 8, 8, 0],
    cursor: { x: false },
    scales: {
      x: { time: false, range: () => [-0.5 - state().sensors / 100, state().sensors * 1.01 - 0.5] },
      y: { distr: 4, asinh: 3, range: (_, __, high) => [-0.4, Math.max(12, 1.25 * high)] },
    },
    series: [{}, ...Object.values(DOTS).map(dots)],
    axes: [
      axis({
        size: () => (groups().length ? 24 : 0),
        grid: { show: false },
        splits: () => groups().map((span) => span.position + span.sensors / 2 - 0.5),
        values: groupNames,
      }),
      axis({
        size: fitLabels,
        splits: (_, __, ___, high) =>
          [0, ...(high < 500 ? [3, 30, 300] : []), 10, 100, 1e3, 1e4, 1e5, 1e6].filter((at) => at <= high),
        filter: (_, splits) => splits,
        values: (_, splits) => splits.map((value) => compact(value)),
      }),
      axis({
        scale: "x",
        side: 2,
        size: 0,
        splits: () =>
          groups()
            .slice(1)
            .map((span) => span.position - 0.5),
        values: () => [],
      }),
    ],
    hooks: { draw: [(plot) => nameOddest(plot, state().points)] },
  };
}

export function FleetChart({ fleet, overview }) {
  const { points } = overview;
  const heights = Object.keys(DOTS).map((name) =>
    points.map((point) => (classOf(point) === name ? heightOf(point) : null)),
  );

  function pick(plot) {
    const distances = points.map((point) => {
      const [x, y] = place(plot, point);
      return Math.hypot(x - plot.cursor.left, y - plot.cursor.top) / (point.kind ? 1.5 : 1);
    });
    const least = Math.min(...distances);
    return least < REACH ? distances.indexOf(least) : null;
  }
  const tip = (at) => html`
    <strong>${points[at].sensor}</strong>
    <p class="muted">
      ${points[at].kind ?? points[at].status}${points[at].score !== null && `, score ${score(points[at].score)}`}
    </p>
  `;
  return html`
    <${Chart}
      label="The sensors' scores. The lists below name those that stand out."
      height=${230}
      data=${[points.map((point) => point.position), ...heights]}
      state=${overview}
      onPick=${(at) => location.assign(sensorPage(fleet, points[at].sensor))}
      ...${{ options, pick, tip }}
    />
  `;
}

export const FleetLegend = ({ points }) => html`
  <p class="legend">
    ${Object.entries(DOTS)
      .reverse()
      .map(
        ([name, [tone]]) =>
          points.some((point) => classOf(point) === name) && html`<span class="dot ${tone}">${name}</span>`,
      )}
  </p>
`;
