// The words around the picture: the current step, and the inspector of one figure.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showStep(step, numbers, heading, asking, verdict) {
  const show = (id, phrase) => (byId(id).textContent = numbers.write(phrase));
  byId("rule").textContent = step.rule || heading;
  show("symbols", step.symbols);
  show("formula", asking ? (step.hint ?? step.premise) : (step.formula ?? step.premise));
  for (const part of ["result", "join", "note"]) show(part, asking ? [] : step[part]);
  // With derivatives, finding the factors is the exercise. And −3 = −3 says nothing.
  const isSecret = asking && (step.phase === "backward" || step.phase === "tangent");
  const isHidden = isSecret || numbers.write(step.working) === numbers.write(step.result);
  const pieces = numbers.pieces(isHidden ? [] : step.working).map((piece) => {
    if (!piece.caption) return numbers.write([piece]);
    const factor = element("span", {}, numbers.write([piece]));
    factor.dataset.caption = piece.caption;
    return factor;
  });
  byId("working").replaceChildren(...pieces);
  byId("outcome").hidden = !byId("result").textContent;
  byId("verdict").textContent = verdict;
  byId("question").hidden = !asking;
  // The panel keeps its height, so that the picture never jumps. Long steps shrink to fit it.
  const panel = byId("step");
  for (const size of [1, 0.85, 0.72, 0.62]) {
    panel.style.fontSize = `${size}rem`;
    if (panel.scrollHeight <= panel.clientHeight) break;
  }
}

class Inspector {
  constructor(graph, numbers, goTo) {
    Object.assign(this, { graph, numbers, panel: byId("inspector") });
    this.rows = this.panel.querySelector("tbody");
    this.rows.addEventListener("click", (event) => goTo(Number(event.target.closest("tr").dataset.step)));
  }

  select(figure) {
    this.figure?.group.classList.remove("selected");
    this.figure = figure;
    figure?.group.classList.add("selected");
    this.panel.hidden = !figure;
  }

  /** List the steps that make the figure's numbers, with no answer from step `secret` on. */
  show(current, secret) {
    const { figure, graph, numbers } = this;
    if (!figure) return;
    const focused = [...this.rows.querySelectorAll("button")].indexOf(document.activeElement);
    this.rows.replaceChildren();
    for (const index of figure.steps) {
      const { origin, working, result, total, writes } = graph.steps[index];
      const outcome = total ?? result ?? writes.findLast(([slot]) => slot === figure.slots.grad)[1];
      const row = this.rows.insertRow();
      row.insertCell().append(element("button", { disabled: index > secret }, numbers.write(origin)));
      for (const phrase of [working, result, outcome]) {
        row.insertCell().textContent = index >= secret ? "?" : numbers.write(phrase);
      }
      row.dataset.step = index;
      row.className = index === current ? "current" : index > current ? "later" : "";
    }
    this.rows.querySelectorAll("button")[focused]?.focus();
    this.panel.querySelector("h2").textContent = figure.name;
    this.panel.querySelector("table").hidden = !figure.steps.length;
    this.panel.className = figure.role;
    const last = graph.history[figure.slots.grad]?.findLast(({ phrase }) => phrase.length);
    const final = last && (last.step >= secret ? "?" : numbers.write(last.phrase));
    this.panel.querySelector("p").textContent = last
      ? `Its ${figure.role === "neuron" ? "δ" : "derivative"} comes to ${final}.`
      : "";
  }
}
