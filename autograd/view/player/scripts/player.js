// The controls: which step is shown, and the buttons and keys that change it.

class Player {
  constructor(walkthrough) {
    const { steps, headings } = walkthrough;
    Object.assign(this, { steps, headings, last: steps.length - 1, index: 0 });
    this.phases = [...new Set(steps.map((step) => step.phase))];
    this.numbers = new Numbers(walkthrough);
    this.graph = new Graph(walkthrough, this.numbers);
    this.quiz = new Quiz(walkthrough, this.numbers);
    this.matrices = new Matrices(steps, this.numbers, (leaf) => this.bench.field(leaf).focus());
    this.inspector = new Inspector(this.graph, this.numbers, (index) => this.jump(index));
    this.camera = new Camera(byId("graph"), this.graph, (target) => this.inspect(this.figureAt(target)));
    this.addPhases();
    this.bench = new Bench(walkthrough, this.numbers, () => this.bench && this.render());
    byId("scrubber").max = this.last;
    byId("quiz").hidden = !steps.some((step) => step.question);
    byId("deal").hidden = !this.numbers.isLive;
    this.bindControls();
    this.go(0);
    addEventListener("resize", () => this.matrices.fit());
    new ResizeObserver(() => {
      this.camera.resize();
      this.follow();
    }).observe(byId("stage"));
  }

  get step() {
    return this.steps[this.index];
  }

  get asking() {
    return this.index === this.quiz.open;
  }

  figureAt(target) {
    return this.graph.figures[target.closest(".node")?.dataset.index];
  }

  addPhases() {
    for (const phase of this.phases) {
      const name = phase[0].toUpperCase() + phase.slice(1);
      const tab = element(
        "button",
        { title: `${this.headings[phase]} (${this.phases.indexOf(phase) + 1})` },
        name,
      );
      tab.dataset.phase = phase;
      document.querySelector("nav").append(tab);
      const first = this.steps.findIndex((step) => step.phase === phase && step.question);
      if (first >= 0) byId("from").append(new Option(`from ${name}`, first));
    }
  }

  /** No way of moving gets past a quiz's open question. */
  go(index) {
    this.index = clamp(index, 0, Math.min(this.last, this.quiz.open));
    byId("answer").value = "";
    this.rejected = undefined;
    this.render();
    this.camera.follow(this.graph.involved(this.step));
  }

  jump(index) {
    this.pause();
    this.go(index);
  }

  follow() {
    this.camera.follow(this.inspector.figure ? [this.inspector.figure] : this.graph.involved(this.step));
  }

  render(verdict = "") {
    const { index, step, asking, quiz } = this;
    document.body.classList.toggle("quizzing", quiz.on);
    this.graph.show(index, asking);
    this.graph.showSender(this.camera.view);
    this.inspector.show(index, quiz.open);
    showStep(step, this.numbers, this.headings[step.phase], asking, verdict);
    this.matrices.show(step, asking);
    this.bench.showUpdates(this.steps.slice(0, index + 1));
    byId("scrubber").value = index;
    byId("counter").value = `${index + 1} / ${this.steps.length}`;
    byId("back").disabled = index === 0;
    byId("next").disabled = index === this.last && !asking;
    byId("play").disabled = quiz.on;
    byId("quiz").setAttribute("aria-pressed", quiz.on);
    byId("status").value = quiz.on ? quiz.status : "";
    for (const tab of document.querySelectorAll("nav button")) {
      tab.setAttribute("aria-current", tab.dataset.phase === step.phase);
    }
    if (!document.activeElement.closest(".node")) this.makeTabStop(this.graph.current[0]);
    if (!asking) byId("answer").blur();
    else if (document.activeElement !== byId("scrubber")) this.awaitAnswer();
  }

  awaitAnswer() {
    byId("answer").focus();
    byId("answer").select();
  }

  /** At a question, the first press marks what was typed, or shows the answer, and the second moves on. */
  next() {
    const typed = byId("answer").value;
    if (this.asking) this.answer(typed === this.rejected ? "" : typed);
    else this.jump(this.index + 1);
  }

  answer(text) {
    const verdict = this.quiz.check(text);
    this.rejected = this.asking ? text : undefined;
    this.render(verdict);
  }

  startQuiz() {
    this.quiz.start(Number(byId("from").value));
    this.jump(this.quiz.open);
  }

  toggleQuiz() {
    if (!this.quiz.on) return this.startQuiz();
    this.quiz.stop();
    this.render();
  }

  deal() {
    const isDealt = this.quiz.deal();
    this.startQuiz();
    this.bench.restart();
    if (!isDealt) this.render("No other short numbers were found that keep every gradient alive.");
  }

  inspect(figure) {
    // A matrix has no list of its own, so its card leads to its first step.
    if (figure && !this.matrices.box.hidden) {
      const index = this.graph.figures.indexOf(figure);
      return this.jump(this.steps.findIndex((step) => [...step.focus, ...step.context].includes(index)));
    }
    this.inspector.select(figure);
    this.inspector.show(this.index, this.quiz.open);
    // In a network too large for labels, this is the way to a neuron's weights.
    for (const { ends, slots } of figure?.wires ?? []) {
      const leaf = this.graph.held(slots.weight, -1)?.[0].number;
      if (ends[1] === figure && this.numbers.isLive && leaf < this.bench.rate) this.bench.field(leaf);
    }
    if (figure?.leaf !== undefined) this.bench.field(figure.leaf).scrollIntoView({ block: "nearest" });
  }

  /** The picture is one stop for the Tab key. Inside it, ↑ and ↓ go from figure to figure. */
  makeTabStop(figure) {
    if (!figure?.group.dataset.index) return;
    this.tabStop?.group.setAttribute("tabindex", -1);
    (this.tabStop = figure).group.setAttribute("tabindex", 0);
  }

  focusOn(figure) {
    this.makeTabStop(figure);
    this.camera.follow([figure]);
    figure.group.focus({ preventScroll: true });
  }

  moveFocus(offset) {
    const figures = this.graph.outlined;
    const isInside = document.activeElement.closest(".node");
    this.focusOn(figures.at((figures.indexOf(this.tabStop) + (isInside ? offset : 0)) % figures.length));
  }

  /** Go to the step with this number, or to the figure with this name. */
  find(text) {
    const wanted = text.trim().toLowerCase();
    const named = (test) => this.graph.outlined.find(({ name, rows }) => [name, rows[0][0][1]].some(test));
    const figure =
      named((name) => name === text.trim()) ?? named((name) => name.toLowerCase().includes(wanted));
    const isStep = /^\d+$/.test(wanted);
    byId("find").setAttribute("aria-invalid", !isStep && !figure);
    if (!wanted || (!isStep && !figure)) return;
    byId("find").value = "";
    byId("find").blur();
    if (isStep) return this.jump(Number(wanted) - 1);
    this.inspect(figure);
    this.focusOn(figure);
  }

  togglePlay() {
    if (this.timer || this.quiz.on) return this.pause();
    byId("play").setAttribute("aria-pressed", true);
    const advance = (index) => {
      this.go(index);
      if (this.index === this.last) this.pause();
      else this.timer = setTimeout(() => advance(this.index + 1), Number(byId("speed").value));
    };
    advance(this.index === this.last ? 0 : this.index + 1);
  }

  pause() {
    clearTimeout(this.timer);
    this.timer = undefined;
    byId("play").setAttribute("aria-pressed", false);
  }

  followSteps() {
    this.camera.reset();
    this.camera.follow(this.graph.involved(this.step));
  }

  toggleTheme() {
    const settings = document.documentElement.dataset;
    const dark = settings.theme
      ? settings.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    settings.theme = dark ? "light" : "dark";
  }

  bindControls() {
    const toPhase = (phase) => this.jump(this.steps.findIndex((step) => step.phase === phase));
    // Each row: the button (if any), the keys that do the same, and what they do.
    const controls = [
      ["#next", ["ArrowRight", "PageDown", "Enter"], () => this.next()],
      ["#back", ["ArrowLeft", "PageUp"], () => this.jump(this.index - 1)],
      ["#play", [" "], () => this.togglePlay()],
      [null, ["Home"], () => this.jump(0)],
      [null, ["End"], () => this.jump(this.last)],
      [null, ["ArrowDown"], () => this.moveFocus(1)],
      [null, ["ArrowUp"], () => this.moveFocus(-1)],
      ...this.phases.map((phase, i) => [`nav [data-phase=${phase}]`, [String(i + 1)], () => toPhase(phase)]),
      ["#zoom-in", ["+", "="], () => this.camera.zoom(1.3)],
      ["#zoom-out", ["-"], () => this.camera.zoom(1 / 1.3)],
      ["#fit", ["f", "F"], () => this.camera.fit()],
      ["#follow", ["0"], () => this.followSteps()],
      ["#descend", ["s", "S"], () => this.bench.descend()],
      ["#reset", ["r", "R"], () => this.bench.reset()],
      [null, ["/", "g", "G"], () => byId("find").focus()],
      ["#quiz", ["q", "Q"], () => this.toggleQuiz()],
      ["#reveal", [], () => this.answer("")],
      ["#retake", [], () => this.startQuiz()],
      ["#deal", [], () => this.deal()],
      ["#theme", ["t", "T"], () => this.toggleTheme()],
      ["#help", ["?"], () => byId("keys").showModal()],
      ["#close", ["Escape"], () => this.inspect(undefined)],
    ];
    this.byKey = new Map();
    for (const [selector, keys, action] of controls) {
      for (const key of keys) this.byKey.set(key, action);
      document.querySelector(selector)?.addEventListener("click", (event) => {
        // After a click with the mouse, Space should play, not press this button again.
        if (event.detail) event.currentTarget.blur();
        action();
      });
    }
    document.addEventListener("keydown", (event) => this.press(event));
    byId("scrubber").addEventListener("input", (event) => this.jump(Number(event.target.value)));
    byId("speed").addEventListener("change", (event) => event.target.blur());
    byId("from").addEventListener("change", () => this.startQuiz());
    const onSubmit = (id, action) =>
      byId(id).addEventListener("submit", (event) => (event.preventDefault(), action()));
    onSubmit("question", () => this.answer(byId("answer").value));
    onSubmit("search", () => this.find(byId("find").value));
  }

  press(event) {
    const { key, target, ctrlKey, metaKey, altKey, defaultPrevented } = event;
    if (ctrlKey || metaKey || altKey || defaultPrevented || byId("keys").open) return;
    const activates = key === " " || key === "Enter";
    if (target.matches("input:not([type=range])")) {
      // A field keeps its keys, except a clicker's, and the arrows while an answer is still empty.
      const moves = target === byId("answer") && !target.value && /^(Arrow|Home|End)/.test(key);
      if (key === "Escape" && target === byId("find")) target.blur();
      const leavesQuiz = target === byId("answer") && /^q$/i.test(key);
      if (!moves && !leavesQuiz && !/^(Page|Escape)/.test(key)) return;
    } else if (target.matches("select") ? !key.startsWith("Page") : activates && target.matches("button")) {
      return;
    } else if (key === "Enter" && target.matches(".node:focus-visible") && !this.asking) {
      event.preventDefault();
      return this.inspect(this.figureAt(target));
    } else if (this.quiz.on && /^[^q]$/i.test(key)) {
      // In a quiz no character but Q is a shortcut. It goes to the answer, wherever the focus was.
      if (this.asking) this.awaitAnswer();
      return;
    }
    if (!this.byKey.has(key)) return;
    event.preventDefault();
    this.byKey.get(key)();
  }
}

/** A long walkthrough is stored deflated, as one base64 string. */
async function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const stored = JSON.parse(byId("walkthrough").textContent);
if (typeof stored === "string") inflate(stored).then((walkthrough) => new Player(walkthrough));
else new Player(stored);
