// Numbers over the steps of training: the losses, and the size of each layer's gradient.

class Chart extends Surface {
  static MOST_DECADES = 14;

  /** Each of `series` has [step, number] `points`, a `hue`, and may be `faint` or `dashed`. */
  draw(series) {
    const { em } = this;
    const [left, top, right, bottom] = [3 * em, 0.6 * em, this.width - 2, this.height - 1.3 * em];
    const points = series.flatMap((each) => each.points).filter(([, y]) => Number.isFinite(y));
    const steps = Math.max(extent(points.map(([step]) => step))[1], 10);
    const { low, high, ticks, scaled } = this.axis(points.map(([, y]) => y));
    const height = (y) => bottom - (bottom - top) * clamp((scaled(y) - low) / (high - low), 0, 1);
    // The steps go by their square root, so a short run can still be seen beside a long one.
    const across = (step) => left + (right - left) * Math.sqrt(step / steps);
    this.clear();
    for (const tick of ticks) {
      this.line([[left, height(tick)], [right, height(tick)]], colour("rule"), 1);
      this.write(Math.abs(Math.log10(tick)) > 3.5 && tick > 0 ? tick.toExponential(0).replace("-", "−").replace("+", "") : formatNumber(tick, 4), left - 5, height(tick), "right");
    }
    const quarter = Math.round(steps / 4);
    this.write("0", left, bottom + 0.8 * em, "left");
    this.write(quarter.toLocaleString("en"), across(quarter), bottom + 0.8 * em);
    this.write(steps.toLocaleString("en"), right, bottom + 0.8 * em, "right");
    for (const { points, hue, faint, dashed } of series) {
      const line = points.map(([step, y]) => [across(step), Number.isFinite(y) ? height(y) : NaN]);
      const width = (faint ? 0.09 : 0.14) * em;
      this.line(line, colour(hue, faint ? 0.3 : 1), width, dashed ? [0.4 * em, 0.25 * em] : []);
      const [x, y] = line.at(-1);
      if (!faint) this.pen.strokeRect(x - width / 2, y - width / 2, width, width);
    }
  }

  /** Powers of ten, unless a number is negative, as a log-likelihood can be. */
  axis(numbers) {
    const [least, most] = extent(numbers);
    if (least < 0) return { low: least, high: most + (most === least), ticks: [least, most].map((x) => +x.toPrecision(2)), scaled: (y) => y };
    const high = most > 0 ? Math.ceil(Math.log10(most)) : 0;
    const smallest = extent(numbers.filter((y) => y > 0))[0];
    const low = clamp(Math.floor(Math.log10(smallest)) - (least === 0), high - Chart.MOST_DECADES, high - 1);
    const every = Math.ceil(((high - low) * 1.4 * this.em) / Math.max(this.height - 2 * this.em, this.em));
    const ticks = Array.from({ length: 1 + (high - low) / every }, (_, i) => Number(`1e${high - i * every}`));
    return { low, high, ticks, scaled: Math.log10 };
  }
}

class Progress {
  static MOST_EARLIER_RUNS = 5;

  constructor() {
    this.charts = [new Chart("loss-chart"), new Chart("gradient-chart")];
    this.earlier = [];
  }

  keep(run) {
    if (run?.steps) this.earlier = [...this.earlier, [...run.marks, run.now]].slice(-Progress.MOST_EARLIER_RUNS);
  }

  draw({ marks, now, model, steps, epochs, dead }) {
    const over = (some, read) => some.map((mark) => [mark.step, read(mark)]);
    const losses = (some, faint) => [
      { points: over(some, (mark) => mark.training), hue: "ink", faint },
      { points: over(some, (mark) => mark.heldOut), hue: "parameter", faint, dashed: true },
    ];
    const all = [...marks, now];
    this.charts[0].draw([...this.earlier.flatMap((some) => losses(some, true)), ...losses(all)]);
    this.charts[1].draw(model.layers.map((_, i) => ({ points: over(all, (mark) => mark.gradients[i]), hue: seriesColour(i) })));

    const heldOut = now.heldOut === undefined ? [] : [[`held out ${formatNumber(now.heldOut, 3)}`, "parameter", "╍"]];
    showLegend("losses", [[`training ${formatNumber(now.training, 3)}`, "ink", "━"], ...heldOut]);
    showLegend("gradients", model.layers.map(({ name }, i) => [`${name}: ${formatNumber(now.gradients[i], 2)}`, seriesColour(i)]));
    const relus = model.units.filter((unit) => unit.isRelu).length;
    const count = `step ${steps.toLocaleString("en")} · epoch ${epochs.toLocaleString("en")}`;
    byId("progress").textContent = count + (relus ? `\n${dead.size} of ${relus} ReLUs are dead` : "");
  }
}
