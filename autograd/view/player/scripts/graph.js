// The picture: figures and wires at fixed places, showing the numbers known at a given step.

const byId = (id) => document.getElementById(id);
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

function addShape(parent, tag, attributes, text = "") {
  const shape = document.createElementNS(parent.namespaceURI, tag);
  for (const name in attributes) shape.setAttribute(name, attributes[name]);
  shape.textContent = text;
  return parent.appendChild(shape);
}

/** The box, as [centre x, centre y, width, height], that holds all the boxes. */
function boxAround(boxes) {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y, width, height] of boxes) {
    left = Math.min(left, x - width / 2);
    right = Math.max(right, x + width / 2);
    top = Math.min(top, y - height / 2);
    bottom = Math.max(bottom, y + height / 2);
  }
  return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top];
}

/** A wire's path. It ends just inside its last straight stretch, which the arrowhead covers. */
function pathThrough([tail, start, ...rest]) {
  const [end, head] = rest.slice(-2);
  return `M${tail}L${start}C${rest.slice(0, -1).join(" ")}l${head.map((to, axis) => (to - end[axis]) / 8)}`;
}

/** From 0 to 1, as in Python's colour scale. */
const strength = (x, largest) => (!x ? 0 : Math.abs(x) < largest ? (Math.abs(x) / largest) ** 0.4 : 1);

function tint(shape, gradient = 0, largest) {
  shape.classList.toggle("positive", gradient > 0);
  shape.classList.toggle("negative", gradient < 0);
  shape.classList.toggle("not-finite", !Number.isFinite(gradient));
  shape.style.setProperty("--strength", Number.isNaN(gradient) ? 1 : strength(gradient, largest));
}

class Graph {
  // With more wires than this, a node keeps only its shortest until a step involves it.
  static MOST_WIRES = 1000;
  // So does a card with more uses than this in a crowded graph, whose wires would merge into one band.
  static MOST_USES = 12;
  // With more figures than this, the browser is spared whatever is out of view.
  static MOST_FIGURES = 500;

  constructor({ figures, wires, steps, given, styles, crowded, cut }, numbers) {
    Object.assign(this, { steps, numbers, styles, crowded, cut });
    this.figures = figures.map((figure) => ({ ...figure, wires: [], uses: [], texts: [], steps: [] }));
    this.wires = wires.map((wire) => ({ ...wire, ends: wire.ends.map((index) => this.figures[index]) }));
    // For each slot, what is written in it and at which step.
    this.history = [];
    [{ writes: given }, ...steps].forEach(({ writes }, index) => {
      for (const [slot, phrase] of writes) (this.history[slot] ??= []).push({ step: index - 1, phrase });
    });
    steps.forEach((step, index) => step.origin && this.figures[step.focus[0]]?.steps.push(index));
    for (const wire of this.wires) {
      wire.ends[0].uses.push(wire);
      for (const end of wire.ends) end.wires.push(wire);
    }
    this.large = figures.length > Graph.MOST_FIGURES;
    byId("edges").classList.toggle("dense", crowded);
    const tangled = wires.length > Math.max(Graph.MOST_WIRES, figures.length);
    const isThinned = (figure) => crowded && (tangled || figure.uses.length > Graph.MOST_USES);
    this.thinned = this.figures.some(isThinned);
    byId("thinned").hidden = !this.thinned;
    this.parts = []; // each drawn figure and wire, with its box
    this.figures.forEach((figure, index) => {
      this.addFigure(figure, index);
      for (const wire of isThinned(figure) ? Graph.shortest(figure.uses) : figure.uses) this.addWire(wire);
    });
    this.outlined = this.figures.filter((figure) => figure.shape !== "none");
    this.current = [];
  }

  static shortest(wires) {
    const length = ({ ends: [a, b] }) => Math.hypot(a.box[0] - b.box[0], a.box[1] - b.box[1]);
    return wires.toSorted((a, b) => length(a) - length(b)).slice(0, 1);
  }

  /** The figures that a step involves, the one that it is about first. */
  involved(step) {
    return [...step.focus, ...step.context].map((index) => this.figures[index]);
  }

  addWire(wire) {
    wire.shape = addShape(byId("edges"), "path", { d: pathThrough(wire.points) });
    this.parts.push({ shape: wire.shape, box: boxAround(wire.points.map((point) => [...point, 20, 20])) });
  }

  addFigure(figure, index) {
    const [x, y, width, height] = figure.box;
    const hasOutline = figure.shape !== "none";
    const group = (figure.group = addShape(byId(hasOutline ? "nodes" : "words"), "g", {
      class: `node ${figure.role}`,
      transform: `translate(${x} ${y})`,
      ...(hasOutline && { "data-index": index, tabindex: -1, role: "button" }),
    }));
    this.parts.push({ shape: group, box: figure.box });
    if (figure.name) addShape(group, "title", {}, figure.name);
    const rx = { rounded: 12, ellipse: width / 2 }[figure.shape] ?? 2;
    const ry = figure.shape === "ellipse" ? height / 2 : rx;
    if (hasOutline)
      addShape(group, "rect", { class: "outline", x: -width / 2, y: -height / 2, width, height, rx, ry });
    figure.rows.forEach((row, i) => {
      const level = figure.levels[i];
      const sides =
        row.length === 2
          ? [
              ["start", 9 - width / 2],
              ["end", width / 2 - 9],
            ]
          : [["middle", 0]];
      row.forEach(([style, words, slot, room], j) => {
        const [size, bold, muted] = this.styles[style];
        const [anchor, offset] = sides[j];
        const look = {
          class: style,
          x: offset,
          y: level + 0.35 * size,
          "text-anchor": anchor,
          "font-size": size,
        };
        const shape = addShape(group, "text", look, slot === undefined ? words : "");
        shape.classList.toggle("bold", bold);
        shape.classList.toggle("muted", muted);
        if (slot === undefined) return;
        figure.texts.push({ shape, words, slot, room, size });
        const [{ step, phrase }] = this.history[slot];
        if (!this.numbers.isLive || step >= 0 || phrase[0].number >= this.numbers.inputCount) return;
        // This number is a leaf's. Its handle covers its side of the row.
        figure.leaf = phrase[0].number;
        const span = anchor === "middle" ? width - 8 : width * (anchor === "end" ? 0.36 : 0.6);
        const left = anchor === "end" ? width / 2 - 4 - span : 4 - width / 2;
        const box = { x: left, y: level - 9.5, width: span, height: 19, rx: 4 };
        addShape(group, "rect", { class: "handle", ...box, "data-leaf": figure.leaf });
      });
    });
  }

  /** What a slot holds once the step `known` is done. */
  held(slot, known) {
    return this.history[slot]?.findLast(({ step }) => step <= known)?.phrase;
  }

  /** The largest gradient and weight of any step, which the colours and widths are relative to. */
  rescale() {
    const largest = (parts, name) =>
      parts
        .flatMap(({ slots }) => this.history[slots[name]] ?? [])
        .map(({ phrase }) => Math.abs(this.numbers.read(phrase)))
        .reduce((most, x) => (x > most && x < Infinity ? x : most), 0);
    this.largest = {
      grad: largest([...this.figures, ...this.wires], "grad"),
      weight: largest(this.wires, "weight"),
    };
    this.scaledFor = this.numbers.values;
  }

  /** Show the state at step `index`; while `asking`, without that step's answer. */
  show(index, asking) {
    const step = this.steps[index];
    const known = asking ? index - 1 : index;
    const isEdited = this.scaledFor !== this.numbers.values;
    if (isEdited) this.rescale();
    const subject = this.figures[step.focus[0]];
    const asked =
      asking && subject?.texts.find(({ slot }) => step.writes.some(([written]) => written === slot));
    for (const figure of this.figures) {
      for (const text of figure.texts) {
        let phrase = this.held(text.slot, known);
        if (text === asked)
          phrase = step.phase !== "update" && this.numbers.read(phrase) ? [...phrase, " + ?"] : ["?"];
        // Most figures are untouched by a step.
        if (isEdited || phrase !== text.phrase) this.fill(figure, text, phrase, text === asked);
      }
    }
    this.light(step);
    byId("locals").replaceChildren();
    for (const wire of this.wires) {
      const latest = this.held(wire.slots.local ?? wire.slots.grad, known);
      const isAsItWas = this.crowded && !isEdited && latest === wire.latest && !this.lit.includes(wire);
      wire.latest = latest;
      if (!isAsItWas) this.dress(wire, known);
    }
  }

  fill(figure, text, phrase, isAsked) {
    text.phrase = phrase;
    const written = this.numbers.write(phrase);
    text.shape.textContent = written && text.words + written;
    const squeeze = (text.words.length + text.room + 1) / text.shape.textContent.length;
    text.shape.setAttribute("font-size", text.size * Math.min(squeeze, 1));
    if (text.slot === figure.slots.data) figure.group.classList.toggle("waiting", !written || isAsked);
    if (text.slot === figure.slots.grad && figure.role !== "weight")
      tint(figure.group, this.numbers.read(phrase), this.largest.grad);
  }

  /** Give a wire its label, its dashes and, if it is a weight, its colour and width. */
  dress(wire, known) {
    const isLit = this.lit.includes(wire);
    const [local, weight, gradient] = ["local", "weight", "grad"].map((name) =>
      this.held(wire.slots[name], known),
    );
    const label = local && (wire.shape || isLit) ? this.numbers.write(local) : "";
    wire.shape?.classList.toggle("cut", Boolean(wire.dashed) || label === this.cut);
    if (weight) {
      const thickest = this.wires.length > 48 ? 2.2 : 3.5;
      const width = thickest * strength(this.numbers.read(weight), this.largest.weight) ** 2.5;
      wire.shape.style.strokeWidth = Math.max(width, 0.9);
      tint(wire.shape, this.numbers.read(gradient), this.largest.grad);
    }
    if (label && (isLit || !this.crowded)) {
      const [x, y] = wire.label;
      addShape(byId("locals"), "text", { x, y, class: isLit ? "current" : "" }, label);
    }
  }

  light(step) {
    for (const figure of this.current) figure.group.classList.remove("current");
    this.current = step.focus.map((index) => this.figures[index]);
    for (const figure of this.current) figure.group.classList.add("current");
    if (this.thinned) {
      const wires = this.current.slice(0, 2).flatMap((figure) => figure.wires);
      byId("nearby").setAttribute("d", wires.map((wire) => pathThrough(wire.points)).join(""));
    }
    this.lit = step.wires.map((index) => this.wires[index]);
    byId("lit").replaceChildren();
    for (const { points } of this.lit) {
      const d = pathThrough(step.phase === "backward" ? points.toReversed() : points);
      addShape(byId("lit"), "path", { class: step.phase, d });
    }
  }

  /** Adapt to the part of the graph that is on the screen. */
  frame(view) {
    this.showSender(view);
    if (!this.large) return;
    for (const part of this.parts) {
      const apart = (axis) => 2 * Math.abs(part.box[axis] - view[axis]) > part.box[axis + 2] + view[axis + 2];
      const away = (apart(0) || apart(1)) && part.shape !== document.activeElement;
      if (away !== part.away) part.away = part.shape.classList.toggle("away", away);
    }
  }

  /** If a derivative comes from a card outside the view, bring in a copy of it, and the edge's label. */
  showSender([x, y, width, height]) {
    byId("sender").replaceChildren();
    const [receiver, sender] = this.current;
    const [wire] = this.lit ?? [];
    if (!sender || !wire?.label) return;
    const label = byId("locals").querySelector(".current");
    const moveLabel = (to) => ["x", "y"].forEach((name, axis) => label?.setAttribute(name, to[axis]));
    moveLabel(wire.label);
    const inView = ([cx, cy], w = 0, h = 0) =>
      2 * Math.abs(cx - x) < width - w && 2 * Math.abs(cy - y) < height - h;
    const [, , cardWidth, cardHeight] = sender.box;
    if (!inView(receiver.box) || (inView(sender.box) && inView(wire.label, 100, 30))) return;
    // Follow the edge back from the receiver, for as long as there is room for a card.
    const path = byId("lit").firstChild;
    const length = path.getTotalLength();
    const at = (distance) => (({ x, y }) => [x, y])(path.getPointAtLength(length - distance));
    let reach = Math.min(60, length);
    while (reach < length && inView(at(reach + 10), cardWidth + 8, cardHeight + 8)) reach += 10;
    const [labelX, labelY] = at(Math.min(reach, 55));
    const isTight = reach < cardWidth / 2 + 100;
    moveLabel([labelX, labelY - (isTight ? cardHeight / 2 + 16 : 14)]);
    if (inView(sender.box) || reach < cardWidth / 2) return;
    const copy = byId("sender").appendChild(sender.group.cloneNode(true));
    copy.classList.remove("away");
    copy.removeAttribute("tabindex");
    copy.setAttribute("transform", `translate(${at(reach)})`);
  }
}
