// A step on matrices: its grids side by side, and the scalar sum behind the entry that is pointed at.

class Matrices {
  static SIZES = [1.5, 1.35, 1.2, 1.1, 1, 0.9, 0.8, 0.72, 0.64];

  constructor(steps, numbers, onLeaf) {
    Object.assign(this, { numbers, onLeaf, box: byId("matrices") });
    const grids = steps.flatMap((step) => step.matrices ?? []);
    this.gradients = grids.flatMap((grid) => (grid.tinted ? grid.rows.flat() : []));
    this.box.hidden = !grids.length;
    document.body.classList.toggle("layers", grids.length > 0);
  }

  /** While `asking`, the result stays empty but for the entry in question. */
  show(step, asking) {
    const parts = step.matrices ?? [];
    const sizes = this.gradients.map((cell) => Math.abs(this.numbers.values[cell]));
    this.largest = sizes.reduce((most, x) => (x > most && x < Infinity ? x : most), 0);
    [this.step, this.results, this.operands] = [step, [], []];
    const made = parts.map((part, i) =>
      part.rows ? this.grid(part, i === parts.length - 1, asking) : element("b", {}, part),
    );
    // A sign stays with the grid after it when the row wraps.
    const groups = made.flatMap((part, i) =>
      parts[i].rows ? [element("div", {}, ...(made[i - 1]?.matches("b") ? [made[i - 1]] : []), part)] : [],
    );
    this.box.replaceChildren(...groups);
    if (asking && parts.length) {
      this.results[step.question.entry].textContent = "?";
      this.mark(step.question.entry);
    } else if (parts.length) {
      this.results.forEach((cell, entry) => {
        cell.tabIndex = 0;
        cell.onpointerenter = cell.onfocus = () => this.point(entry);
      });
      this.home = document.body.matches(".quizzing") ? (step.question?.entry ?? 0) : 0;
      this.point(this.home);
    }
    this.fit();
  }

  /** On one line if that leaves the numbers as large as the page's text, else on several. */
  fit() {
    this.box.className = "";
    if (shrinkToFit(this.box, Matrices.SIZES.filter((size) => size >= 1))) return;
    this.box.className = "wrapped";
    shrinkToFit(this.box, Matrices.SIZES);
  }

  grid({ heading, tinted, rows }, isResult, asking) {
    const table = element("table", { className: isResult ? "result" : "" });
    table.createCaption().textContent = this.numbers.write(heading);
    for (const cells of rows) {
      const row = table.insertRow();
      for (const index of cells) {
        const cell = row.insertCell();
        if (typeof index === "string") {
          cell.append(index);
          continue;
        }
        (isResult ? this.results : this.operands).push(cell);
        cell.dataset.number = index;
        if (isResult && asking) continue;
        cell.textContent = this.numbers.write([{ number: index }]);
        if (tinted) tint(cell, this.numbers.values[index], this.largest);
        if (this.numbers.isLive && index < this.numbers.inputCount) {
          cell.classList.add("leaf");
          cell.onclick = () => this.onLeaf(index);
        }
      }
    }
    return table;
  }

  /** Outline an entry of the result, and the entries that it is made from. */
  mark(entry) {
    const { reads } = this.step.entries[entry];
    this.results.forEach((cell, i) => cell.classList.toggle("pointed", i === entry));
    for (const cell of this.operands) cell.classList.toggle("read", reads.includes(Number(cell.dataset.number)));
  }

  point(entry) {
    const { equation, note } = this.step.entries[entry];
    this.mark(entry);
    byId("join").textContent = this.numbers.write(equation);
    byId("note").textContent =
      (entry !== this.home && this.numbers.write(note)) || this.numbers.write(this.step.note);
    fitPanel();
  }
}
