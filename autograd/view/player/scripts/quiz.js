// The quiz: it asks for each number in turn, and shows nothing beyond the open question.

class Quiz {
  // The cards show four digits, and people round further.
  static TOLERANCE = 0.02;

  constructor(steps, numbers) {
    Object.assign(this, { steps, numbers });
    this.stop();
  }

  /** Ask every question from this step on. */
  start(first) {
    this.stop();
    this.questions = this.steps.flatMap((step, index) => (index >= first && step.working ? [index] : []));
  }

  stop() {
    this.questions = [];
    this.answered = 0;
    this.missed = new Set();
  }

  get on() {
    return this.questions.length > 0;
  }

  /** The step of the first question that has no answer yet; Infinity if there is none. */
  get open() {
    return this.questions[this.answered] ?? Infinity;
  }

  get score() {
    const right = this.questions.slice(0, this.answered).filter((index) => !this.missed.has(index));
    return `${right.length} of ${this.answered} at the first try`;
  }

  get status() {
    if (this.open === Infinity) return `Finished. Score: ${this.score}.`;
    const progress = `Question ${this.answered + 1} of ${this.questions.length}`;
    return this.answered
      ? `${progress}. Score: ${this.score}.`
      : `${progress}. Type a number and press Enter.`;
  }

  /** Mark an answer to the open question, and return what to say. An empty answer gives up. */
  check(text) {
    const step = this.steps[this.open];
    if (!text.trim()) {
      this.missed.add(this.open);
      this.answered += 1;
      return "✗ Shown, which counts as a miss.";
    }
    const given = parseNumber(text);
    if (given === undefined) return "Type a number, such as -0.25 or 1/4.";
    const shown = parseNumber(this.numbers.write(step.result));
    const right = this.numbers.read(step.result) ?? shown;
    const isClose = (x) => Math.abs(x - right) <= Quiz.TOLERANCE * Math.abs(right);
    const matches = (x) => Object.is(x, shown) || (Number.isFinite(right) && isClose(x));
    if (!matches(given)) {
      this.missed.add(this.open);
      return `✗ Not quite.${matches(-given) ? " Check the sign." : ""}`;
    }
    this.answered += 1;
    return `✓ Correct (${this.score}).`;
  }

  /** Give the leaves new round numbers, near the original ones, for which every answer is finite. */
  deal() {
    const { numbers } = this;
    const leaves = numbers.original.slice(0, numbers.inputCount - 1);
    const before = String(numbers.values);
    const near = (x) => {
      const unit = 10 ** Math.floor(Math.log10(Math.abs(x) || 1)) / (Number.isInteger(x) ? 1 : 2);
      const units = Math.max(Math.round(Math.abs(x) / unit), 2) + Math.floor(5 * Math.random()) - 1;
      return Number.isFinite(x) ? Number(((x < 0 ? -unit : unit) * units).toPrecision(6)) : 1;
    };
    const isFair = () => this.steps.every(({ result }) => !result || Number.isFinite(numbers.read(result)));
    for (let tries = 0; tries < 50; tries++) {
      numbers.edit(leaves.map((x, leaf) => [leaf, near(x)]));
      if (isFair() && String(numbers.values) !== before) break;
    }
  }
}
