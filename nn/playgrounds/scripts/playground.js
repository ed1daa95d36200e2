// The controls: the settings and their place in the URL, the clock of training, and the keys.

const isWhole = (x) => Number.isInteger(x) && x >= 0;
const isSize = (x) => x >= 0 && x < Infinity;
// For each setting that is a number: what it may be, and how to say so.
const LIMITS = {
  rate: [isSize, "The rate is a number, 0 or more."],
  batch: [(x) => x === "all" || (isWhole(x) && x > 0), "The batch size is a whole number, 1 or more, or “all”."],
  decay: [isSize, "Weight decay is a number, 0 or more."],
  held: [(x) => x >= 0 && x < 100, "The share held out is at least 0 and less than 100."],
  seed: [isWhole, "The seed is a whole number, 0 or more."],
  scale: [isSize, "The scale is a number, 0 or more."],
};
const SETTINGS = [...Object.keys(LIMITS), "optimizer", "speed"];
// Both are in milliseconds. A click waits for at most one slice of training and one redraw.
const [SLICE, FRAME] = [6, 30];

class Playground {
  constructor(data) {
    this.data = data;
    this.points = data.rows.map((numbers, i) => ({ numbers, isValidation: i >= data.given }));
    this.models = [];
    document.body.classList.toggle("no-plane", data.inputs > 2);
    this.plane = new Plane(this);
    this.diagram = new Diagram(this);
    this.progress = new Progress();
    byId("model").append(...data.models.map(({ name }) => new Option(name)));
    byId("model").hidden = data.models.length === 1;
    this.bindControls();
    this.follow(location.hash);
    this.watchLook();
  }

  /** Take the settings from a URL's fragment. Any that it lacks, or that is bad, is the model's own. */
  follow(fragment) {
    const asked = new URLSearchParams(fragment.slice(1));
    const index = Math.max(
      this.data.models.findIndex(({ name }) => name === asked.get("model")),
      0,
    );
    this.model = this.models[index] ??= new Model(this.data.models[index], this.data.inputs);
    byId("model").selectedIndex = index;
    byId("hint").textContent = this.model.note || "Space runs and pauses. ? lists the other keys.";
    byId("optimizer").replaceChildren(...Object.keys(this.model.rules).map((name) => new Option(name)));
    this.settings = { seed: 0, scale: 1, speed: "normal", ...this.model.settings };
    for (const name of SETTINGS) this.settings[name] = this.read(name, asked.get(name) ?? "") ?? this.settings[name];
    this.diagram.use(this.model);
    this.reset();
    const unused = [...asked].filter(([name, text]) =>
      name === "model" ? text !== this.model.name : !SETTINGS.includes(name) || this.read(name, text) === undefined,
    );
    const listed = unused.map((pair) => pair.join("=")).join(", ");
    if (listed) this.alarm(`These parts of the link are not valid, and were left out: ${listed}`);
  }

  /** The value that some text gives a setting, or undefined if it may not have it. */
  read(name, text) {
    if (!(name in LIMITS)) return [...byId(name).options].some(({ value }) => value === text) ? text : undefined;
    const value = text.trim() === "all" ? "all" : parseNumber(text);
    return LIMITS[name][0](value) ? value : undefined;
  }

  set(name, text) {
    const value = this.read(name, String(text));
    this.alarm(value === undefined ? LIMITS[name][1] : "");
    this.settings[name] = value ?? this.settings[name];
    this.showSettings();
    if (value === undefined) return;
    if (name === "optimizer") this.run.useOptimizer();
    if (["held", "seed", "scale"].includes(name)) this.reset();
  }

  showSettings() {
    for (const name of SETTINGS) byId(name).value = this.settings[name];
    const fragment = new URLSearchParams({ ...(this.model.name && { model: this.model.name }), ...this.settings });
    if (HAS_URL) history.replaceState(null, "", `#${fragment}`);
  }

  chooseModel(index) {
    const { name } = this.data.models[index % this.data.models.length];
    this.pause();
    this.follow(`#${new URLSearchParams({ model: name, speed: this.settings.speed })}`);
  }

  /** Points keep their sides until the share changes, so that runs before and after an edit compare. */
  holdOut() {
    const { points, settings } = this;
    if (this.shareHeld === settings.held) return;
    this.shareHeld = settings.held;
    const free = shuffle(
      points.filter((point) => !point.isValidation),
      generator(0),
    );
    const count = Math.min(Math.round((free.length * settings.held) / 100), free.length - 1);
    for (const point of points) point.isHeld = true;
    for (const point of free.slice(count)) point.isHeld = false;
  }

  reset() {
    this.holdOut();
    this.progress.keep(this.run);
    this.run = new Run(this.model, this.points, this.settings);
    this.alarm("");
    this.showSettings();
    this.draw();
  }

  alarm(message) {
    if (byId("alarm").textContent !== message) byId("alarm").textContent = message;
  }

  /** Something has changed, so the next frame is drawn even if training is paused. */
  changed() {
    this.isStale = true;
    this.frame ??= requestAnimationFrame((time) => this.tick(time));
  }

  draw() {
    const { run, plane, diagram } = this;
    const began = performance.now();
    run.measure();
    if (run.refused) this.pause(run.refusal(run.refused));
    else if (this.wasRefused) this.alarm("");
    this.wasRefused = Boolean(run.refused);
    plane.survey(this.model, (place) => diagram.sample(place));
    plane.draw();
    diagram.draw(run);
    this.progress.draw(run);
    this.isStale = false;
    this.drawingTime = performance.now() - began;
  }

  /** A frame of the screen. While training runs, a model that is slow to draw is drawn less often. */
  tick(time) {
    this.frame = undefined;
    if (!this.isRunning) return this.isStale && this.draw();
    const wait = this.settings.speed === "slow" ? 200 : Math.max(FRAME, 2 * this.drawingTime);
    if (time >= this.due) {
      this.due = Math.max(this.due + wait, time);
      const { run, settings } = this;
      const [epoch, end] = [run.epochs, performance.now() + FRAME];
      if (settings.speed === "slow") this.train(() => false);
      if (settings.speed === "normal") this.train(() => run.epochs === epoch && performance.now() < end);
      this.draw();
    }
    this.changed();
    this.wake();
  }

  /** Take a step, and then more for as long as `goesOn` says. */
  train(goesOn) {
    try {
      do this.run.step();
      while (goesOn());
    } catch (error) {
      if (!(error instanceof Stop)) throw error;
      this.pause(error.message);
    }
    this.changed();
  }

  /** At top speed, slices of training fill the time between frames. A timer would leave gaps. */
  sprint() {
    this.isAwake = false;
    if (!this.isRunning || this.settings.speed !== "top") return;
    const end = performance.now() + SLICE;
    this.train(() => performance.now() < end);
    this.wake();
  }

  wake() {
    if (!this.isAwake) this.channel.port2.postMessage(null);
    this.isAwake = true;
  }

  play() {
    this.alarm("");
    byId("play").ariaPressed = this.isRunning = true;
    this.due = 0;
    this.changed();
  }

  pause(reason) {
    byId("play").ariaPressed = this.isRunning = false;
    if (reason) this.alarm(reason);
  }

  stepOnce() {
    this.pause();
    this.alarm("");
    this.train(() => false);
    this.draw();
  }

  async stepInto(point) {
    const { run, model, isRunning } = this;
    const player = model.players[this.data.classes.length && this.plane.classOf(point)];
    const reason = player ? player.reason : "its target is none of the classes";
    if (reason) return this.alarm(`There is no walkthrough of this row: ${reason}.`);
    if (run.score(point) === undefined) return this.alarm(run.refusal(point));
    if (this.isInside) return;
    this.isInside = true;
    this.pause();
    const html = await playerWith(player, [...run.weights, ...point.numbers], this.settings.rate);
    await showPlayer(
      html,
      `Row ${this.points.indexOf(point)}, with the weights after step ${run.steps.toLocaleString("en")}`,
    );
    this.isInside = false;
    if (isRunning) this.play();
  }

  download() {
    const file = new Blob([JSON.stringify(this.run.stateDict())], { type: "application/json" });
    URL.revokeObjectURL(this.link?.href);
    this.link = element("a", { href: URL.createObjectURL(file), download: "weights.json" });
    this.link.click();
  }

  toggleTheme() {
    document.documentElement.dataset.theme = palette.of("ink")[0] > 128 ? "light" : "dark";
  }

  /** Draw again when the theme or the size changes. */
  watchLook() {
    const recolour = () => {
      palette.known.clear();
      this.changed();
    };
    new MutationObserver(recolour).observe(document.documentElement, { attributes: true });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", recolour);
    const surfaces = [this.plane, this.diagram, ...this.progress.charts];
    const observer = new ResizeObserver(() => {
      for (const surface of surfaces) surface.resize();
      this.changed();
    });
    for (const { canvas } of surfaces) observer.observe(canvas);
  }

  bindControls() {
    const { plane, diagram } = this;
    const scaleRate = (factor) => this.set("rate", (this.settings.rate * factor).toPrecision(6));
    // Each row: the button (if any), the keys that do the same, and what they do.
    const controls = [
      ["play", [" "], () => (this.isRunning ? this.pause() : this.play())],
      ["next", ["arrowright", "pagedown", "s"], () => this.stepOnce()],
      ["reset", ["r"], () => this.reset()],
      [null, ["+", "="], () => scaleRate(2)],
      [null, ["-"], () => scaleRate(0.5)],
      [null, ["m"], () => this.chooseModel(byId("model").selectedIndex + 1)],
      [null, ["]"], () => plane.chooseNext(1)],
      [null, ["["], () => plane.chooseNext(-1)],
      ["enter", ["enter"], () => this.stepInto(plane.chosen)],
      ["copy", [], () => plane.add()],
      ["remove", [], () => plane.remove()],
      [null, ["arrowdown"], () => diagram.chooseNext(1)],
      [null, ["arrowup"], () => diagram.chooseNext(-1)],
      ["switch", ["o"], () => diagram.toggle()],
      ["download", ["d"], () => this.download()],
      ["theme", ["t"], () => this.toggleTheme()],
      ["help", ["?"], () => byId("keys").showModal()],
    ];
    const byKey = new Map(controls.flatMap(([, keys, action]) => keys.map((key) => [key, action])));
    for (const [id, , action] of controls) if (id) byId(id).onclick = action;
    // After a click with the mouse, Space should run, and not press that button or open that list.
    let isPointing;
    for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (isPointing = type !== "keydown"));
    addEventListener("change", ({ target }) => isPointing && target.matches("select") && target.blur());
    document.addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur());
    document.addEventListener("keydown", (event) => {
      const { target, ctrlKey, metaKey, altKey } = event;
      const key = event.key.toLowerCase();
      if (ctrlKey || metaKey || altKey || document.querySelector("dialog[open]")) return;
      if (target.matches("input, select"))
        return target.matches("input") && /^(escape|enter)$/.test(key) && target.blur();
      if (!byKey.has(key) || (target.matches("button") && (key === " " || key === "enter"))) return;
      event.preventDefault();
      byKey.get(key)();
    });
    for (const name of SETTINGS) byId(name).onchange = (event) => this.set(name, event.target.value);
    for (const name in LIMITS) byId(name).onfocus = (event) => event.target.select();
    byId("model").onchange = (event) => this.chooseModel(event.target.selectedIndex);
    addEventListener("hashchange", () => this.follow(location.hash));
    this.channel = new MessageChannel();
    this.channel.port1.onmessage = () => this.sprint();
  }
}

const playground = new Playground(JSON.parse(byId("described").textContent));
