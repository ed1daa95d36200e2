// One run of training: its rows, batches and updates, and what is measured on the way.

/** A seeded generator of numbers from 0 to 1. It scrambles a counter with MurmurHash3's finaliser. */
function generator(seed) {
  let count = Math.imul(seed + 1, 0x632be5ab);
  return () => {
    let bits = (count = (count + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}

function shuffle(items, random) {
  for (let i = items.length - 1; i > 0; i--) {
    const j = Math.floor(random() * (i + 1));
    [items[i], items[j]] = [items[j], items[i]];
  }
  return items;
}

const rootMeanSquare = (numbers, places) =>
  Math.sqrt(places.reduce((total, place) => total + numbers[place] ** 2, 0) / places.length);

/** Training has stopped. The message says why. */
class Stop extends Error {}

/** What stays the same from run to run: a model's code, and its neurons and layers. */
class Model {
  constructor(described, inputs) {
    Object.assign(this, described);
    this.machine = new Machine(described, inputs);
    this.updates = Object.fromEntries(Object.entries(this.rules).map(([name, rule]) => [name, compileRule(rule)]));
    this.trained = [...this.gradient.keys()].filter((place) => this.gradient[place] !== null);
    this.units = this.columns.flatMap(({ units }) => units);
    const left = new Set(this.trained);
    this.layers = [];
    let depth = 0;
    for (const column of this.columns) {
      for (const unit of column.units) {
        unit.places = [...unit.wires.map(([, place]) => place), unit.bias].filter((place) => place !== null);
      }
      const places = column.units.flatMap((unit) => unit.places).filter((place) => left.delete(place));
      column.name = column.units.some((unit) => unit.places.length) ? `layer ${++depth}` : column.heading[0];
      if (places.length) this.layers.push({ name: column.name, places, units: column.units });
    }
    this.others = [...left];
    if (left.size) this.layers.push({ name: this.layers.length ? "others" : "weights", places: this.others });
  }

  /**
   * Seed 0 has the model's own weights. Another draws them from a normal distribution as wide as
   * their layer's own, or of variance 1 / inputs if those are all 0. Biases are not drawn.
   */
  firstWeights(seed, scale) {
    const [weights, random] = [this.start.map(Number), generator(seed)];
    for (const { places, units } of seed ? this.layers : []) {
      const biases = new Set(units?.map((unit) => unit.bias));
      const drawn = places.filter((place) => !biases.has(place));
      const deviation = rootMeanSquare(weights, drawn) || Math.sqrt(units ? units.length / drawn.length : 1);
      for (const place of drawn) {
        weights[place] = deviation * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
      }
    }
    for (const place of this.trained) weights[place] *= scale;
    return weights;
  }
}

class Run {
  static MOST_MARKS = 400;
  static SOARED = 1000;

  /** Each of `points` has `numbers` (its inputs, then its target) and `isHeld`. */
  constructor(model, points, settings) {
    Object.assign(this, { model, points, settings, machine: model.machine, steps: 0, epochs: 0 });
    this.weights = this.machine.weights;
    this.weights.set(model.firstWeights(settings.seed, settings.scale));
    this.random = generator(settings.seed + 1e6);
    this.off = new Map(); // for each neuron that is off, its outgoing weights as they were
    this.zeroed = new Set(); // the places of those weights
    this.moving = model.trained;
    this.marks = [];
    this.stepsAMark = 1;
    this.useOptimizer();
    this.useRows();
  }

  useOptimizer() {
    const parts = () => this.model.rules[this.settings.optimizer].results.map(() => this.weights.map(() => 0));
    [this.from, this.to] = [[this.weights, ...parts().slice(1)], parts()];
    this.updates = 0;
  }

  /** The points have changed, so a new epoch starts. */
  useRows() {
    this.order = this.points.filter((point) => !point.isHeld);
    this.position = 0;
  }

  /** Switching a neuron off holds its outgoing weights at 0, so the model is still Python's. */
  toggle(unit) {
    const kept = this.off.get(unit);
    if (kept) this.off.delete(unit);
    else
      this.off.set(
        unit,
        unit.exits.map((place) => this.weights[place]),
      );
    unit.exits.forEach((place, i) => (this.weights[place] = kept ? kept[i] : 0));
    this.zeroed = new Set([...this.off.keys()].flatMap(({ exits }) => exits));
    this.moving = this.model.trained.filter((place) => !this.zeroed.has(place));
  }

  /** A point's loss. It is undefined where the instructions do not hold. */
  score(point) {
    const { machine, model } = this;
    machine.load(point.numbers);
    machine.predict();
    machine.score();
    return machine.memory[model.isValid] ? machine.memory[model.loss] : undefined;
  }

  /** Leave the batch's mean gradient in the machine, and return its mean loss. */
  differentiate(batch) {
    const { machine } = this;
    const { gradient } = machine;
    gradient.fill(0);
    let total = 0;
    for (const point of batch) {
      const loss = this.score(point);
      if (loss === undefined) throw new Stop(this.refusal(point));
      if (!Number.isFinite(loss))
        throw this.diverged(`the loss of row ${this.points.indexOf(point)} is ${formatNumber(loss)}`);
      machine.backward();
      total += loss;
    }
    for (let i = 0; i < gradient.length; i++) gradient[i] /= batch.length;
    return total / batch.length;
  }

  refusal(point) {
    return `Row ${this.points.indexOf(point)} fails a check in the model or the loss, such as that of a target's range, so only Python can say what it gives. Change the row, or reset.`;
  }

  diverged(what) {
    const advice = this.steps
      ? "The steps are too long: lower the rate, and reset."
      : "Look at that row, and at the first weights.";
    return new Stop(`Training has diverged at step ${this.steps + 1}: ${what}. ${advice}`);
  }

  /** One update, which returns its batch. If it cannot be made, no weight changes. */
  step() {
    const { settings, order, from, to, moving, machine } = this;
    if (!order.length) throw new Stop("There are no points to train on. Add some, or hold fewer out.");
    const size = settings.batch === "all" ? order.length : settings.batch;
    if (size >= order.length) this.position = 0;
    else if (this.position === 0) shuffle(order, this.random);
    const batch = order.slice(this.position, this.position + size);
    const loss = this.differentiate(batch);
    const first = this.marks[0]?.training;
    if (!this.hasSoared && loss > Run.SOARED * Math.max(first, 1)) {
      this.hasSoared = true; // Run goes on from here, for those who want to see the overflow.
      throw this.diverged(`the loss has risen from ${formatNumber(first, 3)} to ${formatNumber(loss, 3)}`);
    }
    let squares = 0;
    for (let k = 0; k < moving.length; k++) squares += machine.gradient[moving[k]] ** 2;
    const update = this.model.updates[settings.optimizer];
    if (
      !update(moving, from, to, machine.gradient, settings.rate, settings.decay, this.updates + 1, Math.sqrt(squares))
    ) {
      throw this.diverged("the update is not a finite number");
    }
    for (let part = 0; part < from.length; part++) {
      const [old, moved] = [from[part], to[part]];
      for (let k = 0; k < moving.length; k++) old[moving[k]] = moved[moving[k]];
    }
    this.steps++;
    this.updates++;
    this.position += batch.length;
    if (this.position >= order.length) [this.position, this.epochs] = [0, this.epochs + 1];
    return batch;
  }

  /** Score all the points: the two losses, each layer's gradient, and which ReLUs are dead. */
  measure() {
    const { machine, model } = this;
    const [totals, counts] = [
      [0, 0],
      [0, 0],
    ];
    let dead = model.units.filter((unit) => unit.isRelu);
    this.refused = undefined;
    machine.gradient.fill(0);
    for (const point of this.points) {
      const loss = this.score(point);
      if (loss === undefined) this.refused ??= point;
      totals[+point.isHeld] += loss;
      counts[+point.isHeld]++;
      if (!point.isHeld) machine.backward();
      const isSilent = (unit) => machine.memory[unit.output] === 0;
      if (!dead.every(isSilent)) dead = dead.filter(isSilent);
    }
    this.dead = new Set(dead);
    this.slopes = machine.gradient.map((total) => total / counts[0]);
    this.now = {
      step: this.steps,
      training: totals[0] / counts[0],
      heldOut: counts[1] ? totals[1] / counts[1] : undefined,
      gradients: model.layers.map(({ places }) => rootMeanSquare(this.slopes, places)),
    };
    this.mark();
  }

  /** The charts keep a bounded number of marks, which thin out as the run grows longer. */
  mark() {
    if (this.steps === 0) this.marks = [this.now];
    else if (this.steps >= this.marks.at(-1).step + this.stepsAMark) this.marks.push(this.now);
    if (this.marks.length < Run.MOST_MARKS) return;
    this.marks = this.marks.filter((_, i) => i % 2 === 0);
    this.stepsAMark = this.steps / this.marks.length;
  }

  /** The weights as `load_state_dict` takes them. */
  stateDict() {
    const filled = (places) => (Array.isArray(places) ? places.map(filled) : this.weights[places]);
    return Object.fromEntries(Object.entries(this.model.stateDict).map(([key, places]) => [key, filled(places)]));
  }
}
