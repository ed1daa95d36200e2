// The picture: cards and edges at fixed places, showing the numbers known at a given step.

const byId = (id) => document.getElementById(id);

function addShape(parent, tag, attributes, text = "") {
  const shape = document.createElementNS(parent.namespaceURI, tag);
  for (const name in attributes) shape.setAttribute(name, attributes[name]);
  shape.textContent = text;
  return parent.appendChild(shape);
}

class Graph {
  // With more edges than this, only the current one shows its local derivative.
  static MOST_LABELS = 150;

  constructor({ nodes, edges, steps }) {
    this.steps = steps;
    this.nodes = nodes.map((node) => ({ ...node, incoming: [], gradientSteps: [] }));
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
    byId("edges").classList.toggle("dense", this.dense);
    this.nodes.forEach((node, index) => this.addCard(node, index));
    for (const edge of this.edges) {
      edge.node.incoming.push(edge);
      edge.shape = addShape(byId("edges"), "path", { d: Graph.path(edge.points) });
    }
    this.current = [];
  }

  static path([x, y, ...rest]) {
    return `M${x} ${y}C${rest.join(" ")}`;
  }

  /** The node whose number a step works out. */
  subject(step) {
    return step.phase === "backward" ? this.edges[step.edge].parent : this.nodes[step.node];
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
    write("rank", 2, -7, node.dataStep + 1);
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
    byId("graph").dataset.phase = step.phase;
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
    if (step.phase === "order") return;
    for (const edge of backward ? [this.edges[step.edge]] : this.subject(step).incoming) {
      const points = [...edge.points];
      if (backward) {
        // The arrowhead changes ends, and so does the room for it.
        points[0] += 10;
        points[points.length - 2] += 8;
      }
      addShape(byId("lit"), "path", { class: step.phase, d: Graph.path(points) });
    }
  }

  labelEdges(index, known) {
    byId("locals").replaceChildren();
    for (const edge of this.edges) {
      const local = edge.step <= known ? this.steps[edge.step].local : "";
      if ((local === "cut") !== Boolean(edge.isCut)) edge.isCut = edge.shape.classList.toggle("cut");
      if (local && (!this.dense || edge.step === index)) {
        const kind = edge.step === index ? "current" : "";
        addShape(byId("locals"), "text", { ...edge.label, class: kind }, `× ${local}`.replace("× cut", "cut"));
      }
    }
  }
}
