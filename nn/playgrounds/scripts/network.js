// The network: a tile for each neuron's output, a wire for each weight, and the chosen neuron's fields.

class Diagram extends Surface {
  constructor(page) {
    super("network");
    this.page = page;
    byId("unit").onchange = (event) => this.choose(this.choices[event.target.selectedIndex]);
    this.onPointer({
      find: (x, y, isFinger) => this.tileAt(x, y) ?? this.wireAt(x, y, isFinger ? 8 : 5),
      hover: (found) => this.point(found),
      grab: (found) => found.ends && this.grab(found),
      click: (found) => {
        this.point(found);
        this.choose(found?.ends?.[1] ?? found);
      },
    });
  }

  use(model) {
    this.model = model;
    this.pointed = undefined;
    this.wires = model.units.flatMap((unit) =>
      unit.wires.map(([source, place]) => ({ ends: [model.units[source], unit], place })),
    );
    for (const { name, units } of model.columns) for (const unit of units) unit.title = `${name} ${unit.name}`.trim();
    this.choices = model.units.filter((unit) => unit.places.length);
    if (model.others.length) this.choices.push({ title: model.layers.at(-1).name, places: model.others, exits: [] });
    byId("unit").replaceChildren(...this.choices.map(({ title }) => new Option(title)));
    // On a plane, a tile takes every other place of the grid, across and down.
    this.side = Plane.GRID / 2;
    this.rows = this.page.plane.inputs === 2 ? this.side : 1;
    this.outputs = model.units.map(() => new Float64Array(this.side * this.rows));
    this.bitmap = new Bitmap(this.side, Math.max(model.units.length, 1) * (this.rows + 2));
    this.choose(this.choices[0]);
  }

  choose(unit) {
    if (!this.choices.includes(unit)) return;
    const { page, model } = this;
    this.chosen = unit;
    byId("unit").selectedIndex = this.choices.indexOf(unit);
    byId("switch").disabled = !unit.exits.length;
    this.fields = unit.places.map((place) => {
      const source = model.units[unit.wires?.find((wire) => wire[1] === place)?.[0]];
      const name = place === unit.bias ? "bias" : (source?.name ?? model.names[place]);
      return numberField(
        name,
        () => page.run.weights[place],
        (x) => this.set(place, x),
      );
    });
    byId("weights").replaceChildren(...this.fields);
    page.changed();
  }

  chooseNext(offset) {
    this.choose(this.choices.at((this.choices.indexOf(this.chosen) + offset) % this.choices.length));
  }

  toggle() {
    if (this.chosen.exits.length) this.page.run.toggle(this.chosen);
    this.page.changed();
  }

  set(place, weight) {
    const { run } = this.page;
    if (!run.zeroed.has(place)) run.weights[place] = weight;
    this.page.changed();
  }

  grab(wire) {
    const start = this.page.run.weights[wire.place];
    this.point(wire);
    return (x, y, dx, dy) => this.set(wire.place, start + (dx - dy) / 40);
  }

  point(found) {
    this.canvas.style.cursor = found?.ends ? "ns-resize" : found ? "pointer" : "";
    if (found !== this.pointed) this.page.changed();
    this.pointed = found;
  }

  tileAt(x, y) {
    return this.model.units.find(({ at, size }) => Math.max(Math.abs(x - at[0]), Math.abs(y - at[1])) <= size / 2 + 2);
  }

  endsOf({ ends: [from, to] }) {
    return [
      [from.at[0] + from.size / 2, from.at[1]],
      [to.at[0] - to.size / 2, to.at[1]],
    ];
  }

  /** A wire that skips a column passes between its tiles, or it would seem to end at one of them. */
  pathOf(wire) {
    const [from, to] = this.endsOf(wire);
    const skipped = this.model.columns.slice(wire.ends[0].column + 1, wire.ends[1].column);
    const corners = skipped.flatMap(({ units }) => {
      const [x, reach] = [units[0].at[0], 0.6 * units[0].size];
      const straight = from[1] + ((to[1] - from[1]) * (x - from[0])) / (to[0] - from[0]);
      const tile = units.find(({ at }) => Math.abs(straight - at[1]) < reach);
      const y = tile ? tile.at[1] + (straight > tile.at[1] ? reach : -reach) : straight;
      return [x - reach, x + reach].map((side) => [side, y]);
    });
    return [from, ...corners, to];
  }

  wireAt(x, y, reach) {
    let nearest;
    for (const wire of this.wires) {
      const path = this.pathOf(wire);
      const next = path.findIndex((corner) => corner[0] > x);
      if (wire.place === null || next < 1) continue;
      const [[x0, y0], [x1, y1]] = path.slice(next - 1);
      const distance = Math.abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) / Math.hypot(x1 - x0, y1 - y0);
      if (distance < reach) [nearest, reach] = [wire, distance];
    }
    return nearest;
  }

  /** The model has just been run at this place of the plane's grid. */
  sample(place) {
    if (place & 1 || (place / Plane.GRID) & 1) return;
    const { units, machine } = this.model;
    const pixel = Math.floor(place / Plane.GRID / 2) * this.side + (place % Plane.GRID) / 2;
    for (let i = 0; i < units.length; i++) this.outputs[i][pixel] = machine.memory[units[i].output];
  }

  layOut() {
    const { columns } = this.model;
    const [top, across] = [2.3 * this.em, this.width / columns.length];
    columns.forEach(({ units, name, heading }, c) => {
      const down = Math.min((this.height - top) / units.length, 5 * this.em);
      const [x, size] = [(c + 0.5) * across, Math.min(0.84 * down, 0.55 * across, 3.4 * this.em)];
      units.forEach((unit, i) =>
        Object.assign(unit, { size, column: c, at: [x, (top + this.height + (2 * i + 1 - units.length) * down) / 2] }),
      );
      this.write(across < 3.4 * this.em ? name.replace("layer ", "") : name, x, 0.6 * this.em, "center", across, "ink");
      if (c === 0 && down - size > this.em)
        for (const unit of units) this.write(unit.name, x, unit.at[1] + size / 2 + 0.6 * this.em, "center", across);
      this.write(heading[1], x, 1.6 * this.em, "center", across);
    });
  }

  draw(run) {
    this.clear();
    this.layOut();
    this.drawWires(run);
    this.drawTiles(run);
    if (!this.model.units.length)
      this.write("This model has no neurons. Its weights are below.", this.width / 2, this.height / 2);
    for (const field of this.fields) field.show();
    byId("switch").ariaPressed = run.off.has(this.chosen);
    const { place, title } = this.pointed ?? {};
    const number = (numbers) => formatNumber(numbers[place], 4);
    byId("pointed").textContent =
      place === undefined
        ? (title ?? "Orange is positive, blue negative. Drag a wire, or click a tile.")
        : `${this.model.names[place]} = ${number(run.weights)}, gradient ${number(run.slopes)}`;
  }

  drawWires({ weights }) {
    const thickest = this.em * clamp(3 / Math.sqrt(this.wires.length), 0.06, 0.4);
    for (const wire of this.wires) {
      const weight = wire.place === null ? 0 : weights[wire.place];
      const strength = Math.tanh(Math.abs(weight) / 2);
      const hue = weight ? colour(weight > 0 ? "positive" : "negative", 0.25 + 0.65 * strength) : colour("line", 0.7);
      this.line(this.pathOf(wire), hue, Math.max(thickest * strength, 0.7), wire.place === null ? [4, 3] : []);
    }
    if (this.pointed?.ends) this.line(this.pathOf(this.pointed), colour("lit"), 3);
  }

  drawTiles({ off, dead }) {
    const { pen, side, rows, bitmap, model } = this;
    const [positive, negative] = ["positive", "negative"].map((name) => palette.of(name));
    // Each tile repeats its first and last row, or smoothing would blend it with its neighbours.
    this.outputs.forEach((outputs, tile) => {
      const largest = outputs.reduce((most, x) => Math.max(most, Math.abs(x)), 1);
      for (let pixel = 0; pixel < side * (rows + 2); pixel++) {
        const x = outputs[pixel < side ? pixel : pixel - side * (pixel < side * (rows + 1) ? 1 : 2)];
        bitmap.set(tile * side * (rows + 2) + pixel, x > 0 ? positive : negative, Math.abs(x) / largest);
      }
    });
    const tiles = bitmap.finished();
    model.units.forEach((unit, tile) => {
      const { size, at } = unit;
      const [x, y] = [at[0] - size / 2, at[1] - size / 2];
      const state = off.has(unit) ? "off" : dead.has(unit) ? "dead" : "";
      Object.assign(pen, { fillStyle: colour(state ? "rule" : "paper") }).fillRect(x, y, size, size);
      if (!state) pen.drawImage(tiles, 0, tile * (rows + 2) + 1, side, rows, x, y, size, size);
      else this.write(size > 2.1 * this.em ? state : state === "off" ? "–" : "×", ...at, "center", Infinity, "ink");
      const isChosen = unit === this.chosen;
      Object.assign(pen, { strokeStyle: colour(isChosen ? "lit" : "line"), lineWidth: isChosen ? 3 : 1 }).strokeRect(
        x,
        y,
        size,
        size,
      );
    });
  }
}
