// The picture: cards and edges at fixed places, showing the numbers known at a given step.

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

class Graph {
  // With more edges than this, only the current one shows its local derivative.
  static MOST_LABELS = 150;
  // With more than this, a node keeps only its shortest edge until a step involves it.
  static MOST_EDGES = 1000;
  // So does a node with more uses than this, whose edges would merge into one band.
  static MOST_USES = 12;
  // With more cards than this, the browser is spared whatever is out of view.
  static MOST_CARDS = 500;

  constructor({ nodes, edges, steps }) {
    this.steps = steps;
    this.nodes = nodes.map((node) => ({ ...node, incoming: [], outgoing: [], gradientSteps: [] }));
    this.edges = edges.map(([parent, node, x, y, ...points]) => ({
      parent: this.nodes[parent],
      node: this.nodes[node],
      label: { x, y },
      points,
    }));
    steps.forEach((step, index) => {
      if (step.phase === "forward") this.nodes[step.node].dataStep = index;
      else this.subject(step).gradientSteps.push(index);
      if (step.phase === "backward") this.edges[step.edge].step = index;
    });
    this.orderStep = steps.findIndex((step) => step.phase === "order");
    this.dense = this.edges.length > Graph.MOST_LABELS;
    this.large = this.nodes.length > Graph.MOST_CARDS;
    byId("edges").classList.toggle("dense", this.dense);
    for (const edge of this.edges) {
      edge.node.incoming.push(edge);
      edge.parent.outgoing.push(edge);
    }
    const crowded = this.edges.length > Math.max(Graph.MOST_EDGES, this.nodes.length);
    const isThinned = (node) => crowded || (this.dense && node.outgoing.length > Graph.MOST_USES);
    this.thinned = this.nodes.some(isThinned);
    byId("thinned").hidden = !this.thinned;
    this.parts = []; // each drawn card and edge, with its box
    this.nodes.forEach((node, index) => {
      this.addCard(node, index);
      this.parts.push({ shape: node.card, box: node.box });
      for (const edge of isThinned(node) ? Graph.shortest(node.outgoing) : node.outgoing) {
        edge.shape = addShape(byId("edges"), "path", { d: Graph.path(edge.points) });
        const corners = edge.points.flatMap((x, i) => (i % 2 ? [] : [[x, edge.points[i + 1], 20, 20]]));
        this.parts.push({ shape: edge.shape, box: boxAround(corners) });
      }
    });
    this.current = [];
  }

  static path([x, y, ...rest]) {
    return `M${x} ${y}C${rest.join(" ")}`;
  }

  static shortest(edges) {
    const length = ({ parent, node }) => Math.hypot(parent.box[0] - node.box[0], parent.box[1] - node.box[1]);
    return edges.toSorted((a, b) => length(a) - length(b)).slice(0, 1);
  }

  /** The node whose number a step works out. */
  subject(step) {
    return step.phase === "backward" ? this.edges[step.edge].parent : this.nodes[step.node];
  }

  /** The forward step of the node that a backward step leaves. */
  origin(step) {
    return this.steps[this.edges[step.edge].node.dataStep];
  }

  /** The nodes that a step involves, its subject first. */
  involved(step) {
    const subject = this.subject(step);
    if (step.phase === "backward") return [subject, this.edges[step.edge].node];
    return [subject, ...subject.incoming.map((edge) => edge.parent)];
  }

  addCard(node, index) {
    const [x, y, width, height] = node.box;
    const card = (node.card = addShape(byId("nodes"), "g", {
      class: `node ${node.role}`,
      transform: `translate(${x - width / 2} ${y - height / 2})`,
      "data-index": index,
    }));
    const write = (kind, x, y, text) => addShape(card, "text", { class: kind, x, y }, text);
    addShape(card, "rect", { width, height });
    if (node.role === "constant") return write("name", 8, 19, node.name);
    const right = width - 10;
    write("name", 10, 23, node.name);
    write(node.tag.length === 1 ? "tag sign" : "tag", right, 23, node.tag);
    write("caption", 10, 46, "data");
    write("caption", 10, 66, "grad");
    write("rank", -6, 14, node.dataStep + 1);
    node.dataText = write("data", right, 46);
    node.gradText = write("grad", right, 66);
  }

  /** Show the state at step `index`; while `asking`, without that step's answer. */
  show(index, asking) {
    const known = asking ? index - 1 : index;
    const step = this.steps[index];
    for (const node of this.nodes) {
      if (node.role !== "constant") this.fillCard(node, known, asking && node === this.subject(step));
    }
    byId("graph").classList.toggle("numbered", step.phase === "order");
    this.light(step);
    this.labelEdges(index, known);
  }

  fillCard(node, known, asked) {
    const computed = node.dataStep <= known;
    const latest = this.steps[node.gradientSteps.findLast((index) => index <= known)];
    const data = computed ? node.data : asked ? "?" : "";
    const grad = latest?.total ?? (known >= this.orderStep ? "0" : "");
    const state = `${data} ${grad}`;
    if (state === node.state) return; // most cards are untouched by a step
    node.state = state;
    node.dataText.textContent = data;
    node.gradText.textContent = grad;
    const shade = latest ? latest.shade : 0;
    node.card.classList.toggle("waiting", !computed);
    node.card.classList.toggle("positive", shade > 0);
    node.card.classList.toggle("negative", shade < 0);
    node.card.classList.toggle("not-finite", shade === null);
    node.card.style.setProperty("--shade", `${Math.abs(shade ?? 100) / 2}%`);
  }

  light(step) {
    const backward = step.phase === "backward";
    for (const node of this.current) node.card.classList.remove("current");
    this.current = backward ? this.involved(step) : [this.subject(step)];
    for (const node of this.current) node.card.classList.add("current");
    byId("lit").replaceChildren();
    if (this.thinned) {
      const edges = this.current.flatMap((node) => [...node.incoming, ...node.outgoing]);
      byId("nearby").setAttribute("d", edges.map((edge) => Graph.path(edge.points)).join(""));
    }
    if (step.phase === "order") return;
    for (const edge of backward ? [this.edges[step.edge]] : this.subject(step).incoming) {
      const points = backward ? Graph.turnedRound(edge.points) : edge.points;
      addShape(byId("lit"), "path", { class: step.phase, d: Graph.path(points) });
    }
  }

  /** The same curve, with the room for an arrowhead moved from its end to its start. */
  static turnedRound(points) {
    const moved = [...points];
    const push = (at, from, to, length) => {
      const [dx, dy] = [points[to] - points[from], points[to + 1] - points[from + 1]];
      const share = length / (Math.hypot(dx, dy) || 1);
      moved[at] += dx * share;
      moved[at + 1] += dy * share;
    };
    const end = points.length - 2;
    push(0, 0, 2, 10);
    push(end, end - 2, end, 8);
    return moved;
  }

  /** Adapt to the part of the graph that is on the screen. */
  frame(view) {
    this.showSender(view);
    if (!this.large) return;
    for (const part of this.parts) {
      const apart = (axis) => 2 * Math.abs(part.box[axis] - view[axis]) > part.box[axis + 2] + view[axis + 2];
      const away = apart(0) || apart(1);
      if (away !== part.away) part.away = part.shape.classList.toggle("away", away);
    }
  }

  /** If the gradient comes from a card outside the view, stand a copy of it at the view's edge. */
  showSender([x, y, width, height]) {
    byId("sender").replaceChildren();
    const [receiver, sender] = this.current;
    const within = ([cx, cy]) => Math.abs(cx - x) < width / 2 && Math.abs(cy - y) < height / 2;
    if (!sender || within(sender.box) || !within(receiver.box)) return;
    const [, , cardWidth, cardHeight] = sender.box;
    const fits = ({ x: cx, y: cy }) =>
      Math.abs(cx - x) < (width - cardWidth) / 2 - 8 && Math.abs(cy - y) < (height - cardHeight) / 2 - 8;
    const path = byId("lit").firstChild;
    let [inside, outside] = [0, path.getTotalLength()];
    while (outside - inside > 4) {
      const middle = (inside + outside) / 2;
      if (fits(path.getPointAtLength(middle))) inside = middle;
      else outside = middle;
    }
    const place = path.getPointAtLength(inside);
    const clear = (gap, axis) => Math.abs(gap) > (receiver.box[axis + 2] + sender.box[axis + 2]) / 2;
    if (!clear(place.x - receiver.box[0], 0) && !clear(place.y - receiver.box[1], 1)) return;
    const copy = byId("sender").appendChild(sender.card.cloneNode(true));
    copy.classList.remove("away");
    copy.setAttribute("transform", `translate(${place.x - cardWidth / 2} ${place.y - cardHeight / 2})`);
  }

  labelEdges(index, known) {
    byId("locals").replaceChildren();
    for (const edge of this.edges) {
      const local = edge.step <= known ? this.steps[edge.step].local : "";
      const isCut = local === "cut";
      if (isCut !== Boolean(edge.isCut)) edge.shape?.classList.toggle("cut", isCut);
      edge.isCut = isCut;
      if (local && (!this.dense || edge.step === index)) {
        const kind = edge.step === index ? "current" : "";
        addShape(byId("locals"), "text", { ...edge.label, dy: kind ? -9 : -2, class: kind }, edge.isCut ? local : `× ${local}`);
      }
    }
  }
}
