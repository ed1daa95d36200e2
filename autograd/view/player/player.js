// The controls: which step is shown, and the buttons and keys that change it.

class Player {
  constructor(walkthrough) {
    this.steps = walkthrough.steps;
    this.last = this.steps.length - 1;
    this.graph = new Graph(walkthrough);
    this.quiz = new Quiz();
    this.inspector = new Inspector(this.graph, (index) => this.jump(index));
    this.camera = new Camera(byId("graph"), this.graph, (target) =>
      this.inspect(this.graph.nodes[target.closest(".node")?.dataset.index]),
    );
    byId("scrubber").max = this.last;
    this.bindControls();
    this.go(0);
    new ResizeObserver(() => {
      this.camera.resize();
      this.camera.follow(this.inspector.node ? [this.inspector.node] : this.graph.involved(this.step));
    }).observe(byId("stage"));
  }

  get step() {
    return this.steps[this.index];
  }

  get asking() {
    return this.quiz.asks(this.step);
  }

  go(index) {
    this.index = clamp(index, 0, this.last);
    byId("answer").value = "";
    this.render();
    this.camera.follow(this.graph.involved(this.step));
  }

  jump(index) {
    this.pause();
    this.go(index);
  }

  render(verdict = "") {
    const { index, step, asking } = this;
    this.graph.show(index, asking);
    this.graph.showSender(this.camera.view);
    this.inspector.show(index, this.quiz);
    showStep(this.graph, step, asking, verdict);
    byId("scrubber").value = index;
    byId("counter").value = `${index + 1} / ${this.steps.length}`;
    byId("back").disabled = index === 0;
    byId("next").disabled = index === this.last && !asking;
    byId("quiz").setAttribute("aria-pressed", this.quiz.on);
    for (const tab of document.querySelectorAll("nav button")) {
      tab.setAttribute("aria-current", tab.dataset.phase === step.phase);
    }
    if (!asking) byId("answer").blur();
    else if (document.activeElement !== byId("scrubber")) byId("answer").select();
  }

  /** In a quiz, the first press shows the answer and the second moves on. */
  next() {
    if (this.asking) this.answer("");
    else this.jump(this.index + 1);
  }

  answer(text) {
    this.render(this.quiz.check(this.step, text));
  }

  toPhase(phase) {
    const first = this.steps.findIndex((step) => step.phase === phase);
    this.jump(first < 0 ? this.last : first);
  }

  inspect(node) {
    this.inspector.select(node);
    this.inspector.show(this.index, this.quiz);
  }

  togglePlay() {
    if (this.timer) return this.pause();
    byId("play").setAttribute("aria-pressed", true);
    const advance = (index) => {
      this.go(index);
      if (this.index === this.last || this.asking) this.pause();
      else this.timer = setTimeout(() => advance(this.index + 1), Number(byId("speed").value));
    };
    advance(this.index === this.last ? 0 : this.index + 1);
  }

  pause() {
    clearTimeout(this.timer);
    this.timer = undefined;
    byId("play").setAttribute("aria-pressed", false);
  }

  toggleQuiz() {
    this.quiz.toggle();
    this.jump(this.index);
  }

  toggleTheme() {
    const settings = document.documentElement.dataset;
    const dark = settings.theme ? settings.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    settings.theme = dark ? "light" : "dark";
  }

  bindControls() {
    // Each row: the button (if any), the keys that do the same, and what they do.
    const controls = [
      ["#next", ["ArrowRight", "PageDown", "Enter"], () => this.next()],
      ["#back", ["ArrowLeft", "PageUp"], () => this.jump(this.index - 1)],
      ["#play", [" "], () => this.togglePlay()],
      [null, ["Home"], () => this.jump(0)],
      [null, ["End"], () => this.jump(this.last)],
      ["nav [data-phase=forward]", ["1"], () => this.toPhase("forward")],
      ["nav [data-phase=order]", ["2"], () => this.toPhase("order")],
      ["nav [data-phase=backward]", ["3"], () => this.toPhase("backward")],
      ["#zoom-in", ["+", "="], () => this.camera.zoom(1.3)],
      ["#zoom-out", ["-"], () => this.camera.zoom(1 / 1.3)],
      ["#fit", ["f", "F", "0"], () => this.camera.fit()],
      ["#quiz", ["q", "Q"], () => this.toggleQuiz()],
      ["#reveal", [], () => this.answer("")],
      ["#theme", ["t", "T"], () => this.toggleTheme()],
      ["#help", ["?"], () => byId("keys").showModal()],
      ["#close", ["Escape"], () => this.inspect(undefined)],
    ];
    const byKey = new Map();
    for (const [selector, keys, action] of controls) {
      for (const key of keys) byKey.set(key, action);
      document.querySelector(selector)?.addEventListener("click", (event) => {
        // After a click with the mouse, Space should play, not press this button again.
        if (event.detail) event.currentTarget.blur();
        action();
      });
    }
    document.addEventListener("keydown", (event) => {
      if (!byKey.has(event.key) || Player.belongsToBrowser(event)) return;
      event.preventDefault();
      byKey.get(event.key)();
    });
    byId("scrubber").addEventListener("input", (event) => this.jump(Number(event.target.value)));
    byId("speed").addEventListener("change", (event) => event.target.blur());
    byId("question").addEventListener("submit", (event) => {
      event.preventDefault();
      this.answer(byId("answer").value);
    });
  }

  static belongsToBrowser({ key, target, ctrlKey, metaKey, altKey }) {
    if (ctrlKey || metaKey || altKey || byId("keys").open) return true;
    if (target === byId("answer")) {
      if (/^(Page|q$)/i.test(key)) return false; // no number holds a q
      return Boolean(target.value) || !/^(Arrow|Home|End|Escape)/.test(key);
    }
    return target.matches("button, select") && (key === " " || key === "Enter");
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
