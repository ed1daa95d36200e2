// Numbers over the steps of training: the losses, and the size of each layer's gradient.

class Chart extends Surface {
  static MOST_DECADES = 14;

  /** Each of `series` has [step, number] `points`, a `hue`, and may be `faint` or `dashed`. */
  draw(series) {
    const { em, pen } = this;
    const [left, top, right, bottom] = [3 * em, 0.6 * em, this.width - 4, this.height - 1.3 * em];
    const pointsOf = (some) => some.flatMap((each) => each.points).filter(([, y]) => Number.isFinite(y));
    const [all, current] = [pointsOf(series), pointsOf(series.filter(({ faint }) => !faint))];
    const greatest = (points, axis) => extent(points.map((point) => point[axis]))[1];
    // An earlier run that went far longer, or far higher, must not squeeze this one out of sight.
    const steps = clamp(greatest(all, 0), 12, Math.max(10 * greatest(current, 0), 1000));
    const ceiling = greatest(current, 1) + 10 * Math.abs(greatest(current, 1));
    const { low, high, ticks, scaled } = this.axis(
      all.filter(([x, y]) => x <= steps && y <= ceiling).map(([, y]) => y),
    );
    const height = (y) => bottom - (bottom - top) * Math.max((scaled(y) - low) / (high - low), 0);
    // The steps go by their square root, so the start of a long run can still be seen.
    const across = (step) => left + (right - left) * Math.sqrt(step / steps);
    this.clear();
    for (const tick of ticks) {
      this.line(
        [
          [left, height(tick)],
          [right, height(tick)],
        ],
        colour("rule"),
        1,
      );
      const isFar = tick > 0 && Math.abs(Math.log10(tick)) > 3.5;
      const text = isFar ? tick.toExponential(0).replace("-", "−").replace("+", "") : formatNumber(tick, 4);
      this.write(text, left - 5, height(tick), "right");
    }
    for (const [step, side] of [
      [0, "left"],
      [Math.round(steps / 4), "center"],
      [steps, "right"],
    ]) {
      this.write(step.toLocaleString("en"), across(step), bottom + 0.8 * em, side);
    }
    for (const { points, hue, faint, dashed } of series) {
      const line = points.map(([step, y]) => [across(step), Number.isFinite(y) ? height(y) : NaN]);
      const width = (faint ? 0.09 : 0.14) * em;
      this.line(line, colour(hue, faint ? 0.3 : 1), width, dashed ? [0.4 * em, 0.25 * em] : []);
      const [x, y] = line.at(-1);
      if (!faint) pen.strokeRect(x - width / 2, y - width / 2, width, width);
    }
  }

  /** Powers of ten, with a floor for 0, unless a number is negative, as a log-likelihood can be. */
  axis(numbers) {
    const [least, most] = extent(numbers);
    if (least < 0) {
      const ticks = [least, most].map((x) => Number(x.toPrecision(3)));
      return { low: least, high: most + (most === least), ticks, scaled: (y) => y };
    }
    const high = most > 0 ? Math.ceil(Math.log10(most)) : 0;
    const smallest = extent(numbers.filter((y) => y > 0))[0];
    const last = clamp(Math.floor(Math.log10(smallest)), high - Chart.MOST_DECADES, high - 1);
    const every = Math.ceil(((high - last + 1) * 1.3 * this.em) / Math.max(this.height - 2 * this.em, this.em));
    const ticks = Array.from({ length: 1 + (high - last) / every }, (_, i) => Number(`1e${high - i * every}`));
    return { low: least ? last : last - every, high, ticks: least ? ticks : [...ticks, 0], scaled: Math.log10 };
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
    this.charts[1].draw(
      model.layers.map((_, i) => ({ points: over(all, (mark) => mark.gradients[i]), hue: seriesColour(i) })),
    );

    const heldOut = now.heldOut === undefined ? [] : [[`held out ${formatNumber(now.heldOut, 3)}`, "parameter", "╍"]];
    showLegend("losses", [[`training ${formatNumber(now.training, 3)}`, "ink", "━"], ...heldOut]);
    showLegend(
      "gradients",
      model.layers.map(({ name }, i) => [`${name}: ${formatNumber(now.gradients[i], 2)}`, seriesColour(i)]),
    );
    const relus = model.units.filter((unit) => unit.isRelu).length;
    const count = `step ${steps.toLocaleString("en")} · epoch ${epochs.toLocaleString("en")}`;
    byId("progress").textContent = count + (relus ? `\n${dead.size} of ${relus} ReLUs are dead` : "");
  }
}
