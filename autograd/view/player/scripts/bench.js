// Editing: a field for each leaf, dragging a number in the picture, and gradient descent.

class Bench {
  // With more leaves than this, one gets its field only when it is picked.
  static MOST_FIELDS = 40;
  static PIXELS_A_NOTCH = 5;

  constructor({ leaves, rate, moves, loss, remark }, numbers, onChange) {
    Object.assign(this, { leaves, rate, moves, loss, numbers, onChange });
    const unknown = numbers.program?.unknown;
    this.remark = unknown ? `These numbers cannot be edited: this page cannot work out ${unknown}.` : remark;
    byId("remark").textContent = this.remark;
    byId("fields").hidden = byId("descent").hidden = !numbers.isLive;
    byId("descend").disabled = !moves.length;
    this.fields = new Map();
    this.losses = [];
    if (!numbers.isLive) return;
    this.bind(rate, byId("rate"));
    if (leaves.length <= Bench.MOST_FIELDS) leaves.forEach((_, leaf) => this.field(leaf));
    // In the capture phase, so that the camera does not take the drag for a pan.
    byId("stage").addEventListener("pointerdown", (event) => this.grab(event), true);
    this.record();
  }

  field(leaf) {
    if (!this.fields.has(leaf)) {
      const input = element("input", { autocomplete: "off", name: this.leaves[leaf] });
      byId("fields").append(element("label", {}, element("span", {}, this.leaves[leaf]), input, element("output")));
      this.bind(leaf, input);
      this.showFields();
    }
    return this.fields.get(leaf);
  }

  bind(index, input) {
    this.fields.set(index, input);
    input.addEventListener("input", () => {
      const typed = parseNumber(input.value);
      input.setAttribute("aria-invalid", typed === undefined);
      if (typed !== undefined) this.set(index, typed, input);
    });
    input.addEventListener("focus", () => input.select());
    input.addEventListener("blur", () => this.showFields());
    input.addEventListener("keydown", (event) => {
      const notches = { ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (notches) this.set(index, this.nudged(index, this.numbers.values[index], notches));
      else if (event.key === "Enter" || event.key === "Escape") input.blur();
      else return;
      event.preventDefault();
    });
  }

  /** A value some notches from `start`. A notch is 0.1 for a leaf that began at 2, and 0.01 for 0.15. */
  nudged(index, start, notches) {
    const size = Math.abs(this.numbers.original[index]);
    const notch = 10 ** (Math.floor(Math.log10(size > 0 && size < Infinity ? size : 1)) - 1);
    return Number(
      ((Math.round((Number.isFinite(start) ? start : 0) / notch) + notches) * notch).toPrecision(12),
    );
  }

  /** A press on a leaf's number: a drag changes it, and a click leads to its field. */
  grab(press) {
    const handle = press.target.closest(".handle");
    if (!handle) return;
    press.stopPropagation();
    const leaf = Number(handle.dataset.leaf);
    const start = this.numbers.values[leaf];
    let isDrag = false;
    handle.setPointerCapture(press.pointerId);
    handle.onpointermove = (event) => {
      const pixels = event.clientX - press.clientX + (press.clientY - event.clientY);
      isDrag ||= Math.abs(pixels) >= Bench.PIXELS_A_NOTCH;
      if (isDrag) this.set(leaf, this.nudged(leaf, start, Math.round(pixels / Bench.PIXELS_A_NOTCH)));
    };
    handle.onlostpointercapture = () => (handle.onpointermove = null);
    handle.onclick = (event) => {
      event.stopPropagation();
      if (!isDrag) this.field(leaf).focus();
    };
  }

  set(index, value, typedIn) {
    this.numbers.edit([[index, value]]);
    if (index === this.rate) this.losses.pop();
    else this.losses = []; // the curve is that of one descent
    this.record(typedIn);
  }

  descend() {
    if (!this.numbers.isLive) return;
    this.numbers.edit(this.moves.map(([leaf, moved]) => [leaf, this.numbers.values[moved]]));
    this.record();
  }

  reset() {
    this.numbers.reset();
    this.restart();
  }

  restart() {
    this.losses = [];
    this.record();
  }

  record(typedIn) {
    this.losses.push(this.numbers.values[this.loss[1]]);
    const [before, now] = this.losses.slice(-2);
    const hasRisen = this.losses.length > 1 && Number.isFinite(before) && !(now <= before + 1e-12 * Math.abs(before));
    const isLost = this.losses.length > 1 && !Number.isFinite(now);
    byId("warning").textContent =
      hasRisen || isLost ? `${this.loss[0]} has risen: the steps are too long. Reset, and try a smaller η.` : "";
    byId("reset").disabled = !this.numbers.isEdited;
    this.showFields(typedIn);
    this.drawCurve();
    this.onChange();
  }

  /** Beside each number that the steps up to this one have updated, its new value. */
  showUpdates(steps) {
    const { numbers } = this;
    const updated = new Set(steps.flatMap((step) => step.moved ?? []));
    const after = (old, phrase) => (updated.has(old) ? ` → ${numbers.write(phrase)}` : "");
    for (const [leaf, moved] of this.moves) {
      const output = this.fields.get(leaf)?.nextElementSibling;
      if (output) output.value = after(leaf, [{ number: moved }]);
    }
    const [name, index] = this.loss;
    byId("loss").value = `${name} = ${numbers.write([{ number: index }])}${after(index, steps.at(-1).result)}`;
  }

  showFields(except) {
    for (const [index, input] of this.fields) {
      if (input === except) continue;
      input.value = formatNumber(this.numbers.values[index], Math.max(this.numbers.digits, 6)).replaceAll(
        "−",
        "-",
      );
      input.setAttribute("aria-invalid", false);
      input.style.width = `${Math.max(input.value.length, 4) + 2}ch`;
    }
  }

  drawCurve() {
    const finite = this.losses.filter(Number.isFinite);
    const [low, high] = [Math.min(...finite), Math.max(...finite)];
    const points = finite.map((loss, i) => [
      4 + (92 * i) / Math.max(finite.length - 1, 8),
      high > low ? 4 + (28 * (high - loss)) / (high - low) : 4,
    ]);
    const [line, dot] = byId("curve").querySelectorAll("polyline");
    line.setAttribute("points", points.join(" "));
    dot.setAttribute("points", [...points.slice(-1), ...points.slice(-1)].join(" "));
    byId("curve").setAttribute("aria-label", `The loss over ${this.losses.length - 1} steps of descent`);
  }
}
