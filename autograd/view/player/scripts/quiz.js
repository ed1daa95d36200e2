// The quiz: it asks for each number in turn, and shows nothing beyond the open question.

class Quiz {
  static TRIES = 300;

  constructor({ steps, deal }, numbers) {
    Object.assign(this, { steps, numbers, rule: deal });
    this.stop();
  }

  /** Ask every question from this step on. */
  start(first) {
    this.stop();
    this.questions = this.steps.flatMap((step, index) => (index >= first && step.question ? [index] : []));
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
    const { answer, margin } = this.steps[this.open].question;
    if (!text.trim()) {
      this.missed.add(this.open);
      this.answered += 1;
      return "✗ Shown, which counts as a miss.";
    }
    const given = parseNumber(text);
    if (given === undefined) return "Type a number, such as -0.25 or 1/4.";
    const [shown, right] = [parseNumber(this.numbers.write(answer)), this.numbers.read(answer)];
    const isClose = (x) => Number.isFinite(right) && Math.abs(x - right) <= this.numbers.values[margin];
    const matches = (x) => Object.is(x, shown) || isClose(x);
    if (!matches(given)) {
      this.missed.add(this.open);
      return `✗ Not quite.${matches(-given) ? " Check the sign." : ""}`;
    }
    this.answered += 1;
    return `✓ Correct (${this.score}).`;
  }

  /** Other numbers for the leaves, by the search of Python's `Dealer.deal`. False if it finds none. */
  deal() {
    const { numbers } = this;
    const { choices, cost, unfair } = this.rule;
    const before = numbers.values;
    const costOf = (row) => {
      numbers.edit(choices.map(([leaf], i) => [leaf, row[i]]));
      return numbers.values[cost];
    };
    const isNew = (row) => choices.some(([leaf], i) => row[i] !== before[leaf]);
    const any = (row) => row[Math.floor(Math.random() * row.length)];
    let best = choices.map(([, row]) => row[0]);
    let [lowest, dealt] = [costOf(best), 0];
    for (let attempt = 0; attempt < Quiz.TRIES && (lowest > 0 || dealt < 1); attempt++) {
      const share = Math.max(0.97 ** attempt, 1 / choices.length);
      const trial = choices.map(([, row], i) => (Math.random() < share ? any(row) : best[i]));
      const price = costOf(trial);
      if (price <= lowest && isNew(trial)) [best, lowest, dealt] = [trial, price, dealt + share];
    }
    const isFound = costOf(best) < unfair && isNew(best);
    if (!isFound) numbers.values = before;
    return isFound;
  }
}
