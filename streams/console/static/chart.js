// Throughput over time.

import { html, redraw, svg } from "./dom.js";
import { clock, rate } from "./format.js";

const SERIES = [
  { key: "fetches", name: "Fetched", tone: "accent" },
  { key: "index_writes", name: "Index writes", tone: "other" },
  { key: "failures", name: "Failed", tone: "bad" },
];
const HEIGHT = 170;
const [TOP, BOTTOM, LEFT, RIGHT] = [8, 22, 46, 6];
const SHORTEST_SECONDS = 60;
const TICK_SECONDS = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

// Samples that follow one another, so that a time without a status stays blank.
function runs(samples) {
  const all = [];
  for (const sample of samples) {
    if (sample.after_gap || !all.length) all.push([]);
    all.at(-1).push(sample);
  }
  return all;
}

export class Chart {
  #plot = html("div", { class: "plot" });
  #legend = html("div", { class: "legend" });
  #samples = [];
  #seconds;
  #pointer = null;

  constructor(seconds, choices) {
    this.#seconds = seconds;
    const head = html("div", { class: "heading" }, html("h2", {}, "Pages a second"), this.#legend, choices);
    this.element = html("section", { class: "card chart" }, head, this.#plot);
    this.#plot.onpointermove = (event) =>
      this.#point(event.clientX - this.#plot.getBoundingClientRect().left);
    this.#plot.onpointerleave = () => this.#point(null);
  }

  #point(position) {
    this.#pointer = position;
    this.draw(this.#samples);
  }

  draw(all) {
    this.#samples = all;
    if (!all.length) return;
    const end = all.at(-1).time;
    const samples = all.filter(({ time }) => time >= end - this.#seconds);
    const span = Math.max(SHORTEST_SECONDS, end - samples[0].time);
    const width = this.#plot.clientWidth;
    const most = roundUp(Math.max(1, ...samples.flatMap((sample) => SERIES.map(({ key }) => sample[key]))));
    const x = (time) => width - RIGHT - ((end - time) / span) * (width - LEFT - RIGHT);
    const y = (value) => HEIGHT - BOTTOM - (value / most) * (HEIGHT - TOP - BOTTOM);
    const line = (run, key) =>
      run.map((sample) => `${x(sample.time).toFixed(1)},${y(sample[key]).toFixed(1)}`).join(" ");

    const levels = [0, most / 2, most].map((value) => [
      svg("line", { x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, rate(value)),
    ]);
    const step = TICK_SECONDS.find((seconds) => x(end) - x(end - seconds) > 110) ?? TICK_SECONDS.at(-1);
    const ticks = [];
    for (let time = Math.ceil((end - span) / step) * step; x(time) < width - 30; time += step) {
      ticks.push(svg("text", { x: x(time), y: HEIGHT - 4, "text-anchor": "middle" }, clock(time)));
    }
    const curves = runs(samples).map((run) => [
      svg("polygon", {
        class: "accent",
        points: `${x(run[0].time)},${y(0)} ${line(run, "fetches")} ${x(run.at(-1).time)},${y(0)}`,
      }),
      SERIES.toReversed().map(({ key, tone }) => svg("polyline", { class: tone, points: line(run, key) })),
    ]);
    const pointed =
      this.#pointer !== null && (samples.find(({ time }) => x(time) >= this.#pointer) ?? samples.at(-1));
    const marker =
      pointed &&
      svg("line", { class: "marker", x1: x(pointed.time), x2: x(pointed.time), y1: TOP, y2: y(0) });

    const label = "Pages fetched, written to the index and failed, over time";
    redraw(
      this.#plot,
      svg("svg", { width, height: HEIGHT, role: "img", "aria-label": label }, levels, ticks, curves, marker),
    );
    redraw(
      this.#legend,
      SERIES.map(({ key, name, tone }) =>
        html("span", { class: tone }, `${name} `, html("b", {}, rate((pointed || samples.at(-1))[key]))),
      ),
      pointed && html("small", {}, `at ${clock(pointed.time)}`),
    );
  }
}
