// The data: the points over what the model predicts, and the fields of the chosen row.

class Plane extends Surface {
  static GRID = 48;

  constructor(page) {
    super("plane");
    const { inputs, classes, names } = page.data;
    Object.assign(this, { page, inputs, classes, names, tool: "step", chosen: page.points[0] });
    this.isShown = inputs <= 2;
    this.bitmap = new Bitmap(Plane.GRID, inputs === 2 ? Plane.GRID : 1);
    this.fit();
    this.bindControls();
  }

  /** Choose the axes so that every point shows. */
  fit() {
    const { page, inputs, classes, names } = this;
    // With one input, the second number of a row is its target, which is plotted upwards.
    this.ranges = [0, 1, inputs].map((axis) => {
      const [low, high] = extent(page.points.map(({ numbers }) => numbers[axis] ?? 0));
      const margin = 0.12 * (high - low) || 1;
      return [low - margin, high + margin];
    });
    const along = (axis, i) =>
      this.ranges[axis][0] + ((i + 0.5) / Plane.GRID) * (this.ranges[axis][1] - this.ranges[axis][0]);
    this.grid = Array.from({ length: inputs === 2 ? Plane.GRID ** 2 : Plane.GRID }, (_, i) =>
      [along(0, i % Plane.GRID), along(1, Plane.GRID - 1 - Math.floor(i / Plane.GRID))].slice(0, inputs),
    );
    this.ticks = this.ranges.map(([low, high]) => {
      const digits = 2 + Math.max(Math.round(Math.log10(Math.max(-low, high) / (high - low))), 0);
      return [low, high].map((x) => formatNumber(x, Math.min(digits, 15)));
    });
    const middle = formatNumber((this.ranges[2][0] + this.ranges[2][1]) / 2, 3);
    const sides = inputs === 2 && names[2] ? ["below", "above"].map((side) => `${names[2]} ${side} ${middle}`) : [];
    const hues = classes.length ? classes.map(({ name }) => name) : sides;
    showLegend("legend", [...hues.map((name, i) => [name, seriesColour(i)]), ["held out", "muted", "○"]]);
  }

  bindControls() {
    const { page, classes } = this;
    this.fields = this.names.map((name, i) =>
      numberField(
        name,
        () => this.chosen.numbers[i],
        (x) => {
          this.chosen.numbers[i] = x;
          this.fit();
          page.changed();
        },
      ),
    );
    byId("cells").append(...this.fields);
    byId("class").append(...classes.map(({ name }) => new Option(name)));
    byId("class").hidden = true;
    byId("row").oninput = (event) => this.choose(page.points[event.target.valueAsNumber]);
    byId("row").onblur = () => page.changed();
    const tools = document.querySelectorAll("[data-tool]");
    for (const button of tools) {
      button.onclick = () => {
        this.tool = button.dataset.tool;
        for (const other of tools) other.ariaPressed = other === button;
        byId("class").hidden = this.tool !== "add" || !classes.length || this.inputs < 2;
      };
    }
    this.onPointer({
      find: (x, y, isFinger) => this.pointAt(x, y, (isFinger ? 1.1 : 0.6) * this.em),
      grab: (point) => (x, y) => this.choose(this.move(point, x, y)),
      hover: (point) => (this.canvas.style.cursor = point && this.tool !== "add" ? "pointer" : ""),
      click: (point, x, y) => {
        if (this.tool === "add") return this.move(this.add(classes[byId("class").selectedIndex]?.target), x, y);
        if (!point) return;
        this.choose(point);
        if (this.tool === "delete") this.remove();
        else page.stepInto(point);
      },
    });
  }

  choose(point) {
    this.chosen = point ?? this.chosen;
    this.page.changed();
  }

  chooseNext(offset) {
    const { points } = this.page;
    this.choose(points.at((points.indexOf(this.chosen) + offset) % points.length));
  }

  /** Add a copy of the chosen point, with this target if one is given. */
  add(target = this.chosen.numbers.slice(this.inputs)) {
    this.chosen = { numbers: [...this.chosen.numbers.slice(0, this.inputs), ...target], isHeld: false };
    this.page.points.push(this.chosen);
    this.page.run.useRows();
    this.page.changed();
    return this.chosen;
  }

  remove() {
    const { points } = this.page;
    if (points.length === 1) return;
    const place = points.indexOf(this.chosen);
    points.splice(place, 1);
    this.page.run.useRows();
    this.choose(points[Math.min(place, points.length - 1)]);
  }

  move(point, x, y) {
    const [left, top, width, height] = this.box;
    [(x - left) / width, 1 - (y - top) / height].forEach((share, axis) => {
      const [low, high] = this.ranges[axis];
      if (axis < point.numbers.length) point.numbers[axis] = low + clamp(share, 0, 1) * (high - low);
    });
    if (this.inputs === 1 && this.classes.length) {
      const distance = ({ target }) => Math.abs(target[0] - point.numbers[1]);
      point.numbers.splice(1, Infinity, ...this.classes.reduce((a, b) => (distance(a) <= distance(b) ? a : b)).target);
    }
    return point;
  }

  get box() {
    const longest = Math.max(...this.ticks[1].map((tick) => tick.length));
    const [left, bottom] = [Math.max(2.6, 0.55 * longest + 0.3) * this.em, 1.3 * this.em];
    return [left, 1, this.width - left - 1, this.height - bottom - 1];
  }

  onScreen(numbers, [left, top, width, height] = this.box) {
    const share = (axis) =>
      ((numbers[axis] ?? 0) - this.ranges[axis][0]) / (this.ranges[axis][1] - this.ranges[axis][0]);
    return [left + width * share(0), top + height * (1 - share(1))];
  }

  pointAt(x, y, reach) {
    let nearest;
    for (const point of this.page.points) {
      const [px, py] = this.onScreen(point.numbers);
      const distance = Math.hypot(px - x, py - y);
      if (distance < reach) [nearest, reach] = [point, distance];
    }
    return nearest;
  }

  /** After `predict`: the class whose target would give the least loss, and its lead over the next. */
  verdict({ machine, loss, isValid }) {
    let [best, least, second] = [-1, Infinity, Infinity];
    for (let i = 0; i < this.classes.length; i++) {
      machine.load(this.classes[i].target, this.inputs);
      machine.score();
      const cost = machine.memory[isValid] ? machine.memory[loss] : NaN;
      if (cost < least) [best, least, second] = [i, cost, least];
      else if (cost < second) second = cost;
    }
    return [best, second - least];
  }

  /** Run the model all over the plane or, if there is none, on some rows. `visit` follows each run. */
  survey(model, visit) {
    const { machine, outputs, isValid } = model;
    const { points } = this.page;
    const probes = this.isShown
      ? this.grid
      : this.grid.map((_, i) => points[Math.floor((i * points.length) / Plane.GRID)].numbers);
    const [low, high] = this.ranges[2];
    const hues = Array.from({ length: 10 }, (_, i) => palette.of(seriesColour(i)));
    const isTargetLike = !this.classes.length || outputs.length === this.classes[0].target.length;
    this.curves = (isTargetLike ? outputs.slice(0, 10) : [0]).map(() => []);
    machine.load(points[0].numbers);
    probes.forEach((probe, i) => {
      machine.load(probe);
      machine.predict();
      let [hue, lead] = this.verdict(model);
      if (!this.classes.length) {
        machine.score();
        lead = machine.memory[isValid] ? (4 * (machine.memory[outputs[0]] - (low + high) / 2)) / (high - low) : NaN;
        hue = +(lead > 0);
      }
      const opacity =
        (this.classes.length && lead > 0 ? 0.12 : 0) +
        0.36 * Math.tanh(Math.abs(lead) / (this.classes.length ? 1 : 1.5));
      this.bitmap.set(i, hues[Math.max(hue, 0)], opacity);
      if (this.inputs === 1) {
        const heights = isTargetLike ? outputs.map((node) => machine.memory[node]) : [this.classes[hue]?.target[0]];
        this.curves.forEach((curve, k) => curve.push([probe[0], Number.isNaN(lead) ? NaN : (heights[k] ?? NaN)]));
      }
      visit(i);
    });
  }

  draw() {
    for (const field of this.fields) field.show();
    byId("row").max = this.page.points.length - 1;
    if (document.activeElement !== byId("row")) byId("row").value = this.page.points.indexOf(this.chosen);
    if (!this.isShown) return;
    const { pen, box } = this;
    this.clear();
    pen.save();
    pen.clip(this.drawAxes());
    if (this.inputs === 2 || this.classes.length) {
      pen.drawImage(this.bitmap.finished(), ...box);
    }
    this.drawPoints();
    this.curves.forEach((curve, k) =>
      this.line(
        curve.map((at) => this.onScreen(at)),
        colour(k ? seriesColour(k + 1) : "ink"),
        0.17 * this.em,
      ),
    );
    pen.restore();
  }

  /** Returns the frame. */
  drawAxes() {
    const { pen, em, names } = this;
    const [left, top, width, height] = this.box;
    const frame = new Path2D();
    frame.rect(left, top, width, height);
    Object.assign(pen, { strokeStyle: colour("line"), lineWidth: 1 }).stroke(frame);
    const [[x0, x1], [y0, y1]] = this.ticks;
    const below = top + height + 0.75 * em;
    this.write(x0, left, below, "left");
    this.write(x1, left + width, below, "right");
    this.write(names[0], left + width / 2, below, "center", width - 7 * em, "ink");
    this.write(y0, left - 4, top + height - 0.5 * em, "right");
    this.write(y1, left - 4, top + 0.6 * em, "right");
    pen.save();
    pen.rotate(-Math.PI / 2);
    this.write(names[1] ?? "", -top - height / 2, left - em, "center", height - 4 * em, "ink");
    pen.restore();
    return frame;
  }

  /** The place of a point's class, or −1. */
  classOf({ numbers }) {
    return this.classes.findIndex(({ target }) => target.every((t, i) => t === numbers[this.inputs + i]));
  }

  /** A point's colour is that of its class or, on a plane, that of its target's side of the middle. */
  hueOf({ numbers }) {
    const found = this.classOf({ numbers });
    if (this.classes.length) return found < 0 ? "muted" : seriesColour(found);
    return seriesColour(+(this.inputs === 2 && 2 * numbers[2] > this.ranges[2][0] + this.ranges[2][1]));
  }

  drawPoints() {
    const { pen, em, box, page } = this;
    const radius = (page.points.length > 500 ? 0.15 : 0.26) * em;
    for (const point of page.points) {
      const [hue, paper] = [colour(this.hueOf(point)), colour("paper")];
      pen.beginPath();
      pen.arc(...this.onScreen(point.numbers, box), point.isHeld ? 0.85 * radius : radius, 0, 7);
      [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = point.isHeld ? [paper, hue, radius / 2.5] : [hue, paper, 1];
      pen.fill();
      pen.stroke();
    }
    pen.beginPath();
    pen.arc(...this.onScreen(this.chosen.numbers), 0.5 * em, 0, 7);
    Object.assign(pen, { strokeStyle: colour("lit"), lineWidth: 2 }).stroke();
  }
}
