// The words around the picture: the current step, the quiz, and the inspector of one node.

const PHASE_HEADINGS = { forward: "Forward pass", order: "Sort the graph" };

function captioned(text, caption) {
  const factor = Object.assign(document.createElement("span"), { textContent: text });
  factor.dataset.caption = caption;
  return factor;
}

function showStep(graph, step, asking, verdict) {
  const write = (id, text) => (byId(id).textContent = text ?? "");
  write("rule", step.rule ?? PHASE_HEADINGS[step.phase]);
  write("symbols", step.symbols);
  for (const part of ["formula", "result", "join", "note"]) write(part, asking ? "" : step[part]);
  // Going backward, finding the two factors is the exercise, from what the node computed.
  if (asking && step.phase === "backward") {
    const { symbols, working, result } = graph.origin(step);
    write("formula", [symbols, working, result].filter(Boolean).join(" = "));
  }
  write("working", step.phase === "backward" ? "" : step.working);
  if (step.phase === "backward" && step.working && !asking) {
    const [upstream, local] = step.working.split(" × ");
    byId("working").append(captioned(upstream, "upstream"), " × ", captioned(local, "local"));
  }
  byId("outcome").hidden = !byId("result").textContent;
  write("verdict", verdict);
  byId("equation").classList.toggle("long", (step.symbols + (step.working ?? "")).length > 70);
  byId("question").hidden = !asking;
}

class Quiz {
  // The cards show four digits, and people round further.
  static TOLERANCE = 0.02;

  constructor() {
    this.on = false;
    this.done = new Set();
    this.missed = new Set();
  }

  toggle() {
    this.on = !this.on;
    this.done.clear();
    this.missed.clear();
  }

  asks(step) {
    const hasAnswer = step.phase === "backward" || step.working !== undefined;
    return this.on && hasAnswer && !this.done.has(step);
  }

  /** A typed number, such as -0.25, −1/4, 2,5 or inf; undefined if it is none. */
  static parse(text) {
    const plain = text.trim().toLowerCase().replaceAll("−", "-").replace(",", ".");
    if (plain === "nan") return NaN;
    const parts = plain.replace(/inf(inity)?/, "Infinity").split("/");
    const [top, bottom = 1] = parts.map((part) => (part.trim() ? Number(part) : NaN));
    return parts.length > 2 || Number.isNaN(top / bottom) ? undefined : top / bottom;
  }

  /** Mark an answer, and return what to say. An empty answer gives up. */
  check(step, text) {
    if (!text.trim()) {
      this.missed.add(step);
      this.done.add(step);
      return "";
    }
    const [given, right] = [Quiz.parse(text), Quiz.parse(step.result)];
    if (given === undefined) return "Type a number, such as -0.25 or 1/4.";
    const matches = (x) =>
      Number.isFinite(right) ? Math.abs(x - right) <= Quiz.TOLERANCE * Math.abs(right) : Object.is(x, right);
    if (!matches(given)) {
      this.missed.add(step);
      const hint = step.phase === "backward" ? "Multiply the upstream gradient by the local derivative." : "";
      return `✗ Not quite. ${matches(-given) ? "Check the sign." : hint}`;
    }
    this.done.add(step);
    const firstTime = [...this.done].filter((done) => !this.missed.has(done)).length;
    return `✓ Correct (${firstTime} of ${this.done.size} at the first try).`;
  }
}

class Inspector {
  constructor(graph, goTo) {
    this.graph = graph;
    this.panel = byId("inspector");
    this.rows = this.panel.querySelector("tbody");
    this.rows.addEventListener("click", (event) => goTo(Number(event.target.closest("tr").dataset.step)));
  }

  select(node) {
    this.node?.card.classList.remove("selected");
    this.node = node?.role === "constant" ? undefined : node;
    this.node?.card.classList.add("selected");
    this.panel.hidden = !this.node;
  }

  /** List what each edge adds to the node's gradient, except answers that the quiz still wants. */
  show(current, quiz) {
    const { node, graph } = this;
    if (!node) return;
    this.rows.replaceChildren();
    let secret = false;
    for (const index of node.gradientSteps) {
      const step = graph.steps[index];
      secret ||= index >= current && quiz.asks(step);
      const source = step.phase === "order" ? "start" : graph.edges[step.edge].node.name;
      const numbers = [step.working ?? "", step.result ?? step.total, step.total];
      const row = this.rows.insertRow();
      for (const text of [source, ...(secret ? ["?", "?", "?"] : numbers)]) row.insertCell().textContent = text;
      row.dataset.step = index;
      row.className = index === current ? "current" : index > current ? "later" : "";
    }
    const paths = node.gradientSteps.length;
    const total = secret ? "?" : graph.steps[node.gradientSteps.at(-1)].total;
    this.panel.querySelector("h2").textContent = node.path ?? node.name;
    this.panel.querySelector("p").textContent =
      `Final gradient ${total}, from ${paths} contribution${paths === 1 ? "" : "s"}.`;
  }
}
