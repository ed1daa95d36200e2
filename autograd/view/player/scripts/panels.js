// The words around the picture: the current step, and the inspector of one figure.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Fill the panel. While a step's question is open, only what the question gives is shown. */
function showStep(step, numbers, heading, asking, verdict) {
  const shown = asking ? { ...step.question, formula: step.matrices && step.symbols } : step;
  byId("rule").textContent = step.rule || heading;
  for (const part of ["symbols", "formula", "result", "join", "note"]) {
    byId(part).textContent = numbers.write(shown[part]);
  }
  byId("givens").textContent = numbers.write(shown.givens).replace(/^./, "where $&");
  // −3 = −3 says nothing.
  const isHidden = numbers.write(shown.working) === numbers.write(step.result);
  const pieces = numbers.pieces(isHidden ? [] : shown.working).map((piece) => {
    if (!piece.caption) return numbers.write([piece]);
    const factor = element("span", {}, numbers.write([piece]));
    factor.dataset.caption = piece.caption;
    return factor;
  });
  byId("working").replaceChildren(...pieces);
  byId("outcome").hidden = !byId("result").textContent;
  byId("verdict").textContent = verdict;
  byId("question").hidden = !asking;
  fitPanel();
}

/** The panel keeps its height, so that the picture never jumps. Long steps shrink to fit it. */
function fitPanel() {
  shrinkToFit(byId("step"), [1, 0.85, 0.72, 0.62]);
}

/** Give the box the first type size, in rem, at which all of it shows. False if there is none. */
function shrinkToFit(box, sizes) {
  return sizes.some((size) => {
    box.style.fontSize = `${size}rem`;
    return box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth;
  });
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
