"use strict";

const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("run").textContent);
const lastStep = run.losses.length - 1;
const scrubber = byId("scrubber");

// Okabe and Ito's colours, which stay apart for colour-blind readers.
const CLASS_COLOURS = [
  [0, 114, 178], [213, 94, 0], [0, 158, 115], [204, 121, 167],
  [230, 159, 0], [86, 180, 233], [140, 140, 140],
];
const POSITIVE = [58, 155, 80];
const NEGATIVE = [145, 85, 170];
const ACTIVATIONS = {
  tanh: Math.tanh,
  relu: (s) => Math.max(s, 0),
  sigmoid: (s) => 1 / (1 + Math.exp(-s)),
};

const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b));
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b));
const winner = (numbers) => numbers.indexOf(largest(numbers));
const short = (number) => String(Number(number.toPrecision(3)));
const signOf = (number) => (number < 0 ? "negative" : "positive");

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function add(parent, tag, attributes = {}, text = "") {
  const element = set(document.createElementNS(parent.namespaceURI, tag), attributes);
  element.textContent = text;
  return parent.appendChild(element);
}

/** Every layer's outputs for one point: the inputs first, the class probabilities last. */
function forward(layers, inputs) {
  const outputs = [inputs];
  for (const neurons of layers) {
    const below = outputs.at(-1);
    const sums = neurons.map((w) => below.reduce((sum, x, i) => sum + w[i] * x, w.at(-1)));
    outputs.push(neurons === layers.at(-1) ? softmax(sums) : sums.map(ACTIVATIONS[run.activation]));
  }
  return outputs;
}

function softmax(logits) {
  const peak = largest(logits);
  const terms = logits.map((z) => Math.exp(z - peak));
  const total = terms.reduce((a, b) => a + b);
  return terms.map((term) => term / total);
}

// The plane. Positions across it run from 0 to 1, with a margin around the points.

const MARGIN = 0.08;
const ranges = [0, 1].map((axis) => {
  const coordinates = run.inputs.map((point) => point[axis]);
  const low = smallest(coordinates);
  const span = largest(coordinates) - low;
  return span ? { low, span } : { low: low - 1, span: 2 };
});
const across = (x, axis) => MARGIN + ((1 - 2 * MARGIN) * (x - ranges[axis].low)) / ranges[axis].span;
const inputAt = (t, axis) => ranges[axis].low + (ranges[axis].span * (t - MARGIN)) / (1 - 2 * MARGIN);

/** The network's outputs at each pixel of a square picture of the plane. */
function survey(layers, size) {
  return Array.from({ length: size * size }, (_, pixel) => {
    const x = ((pixel % size) + 0.5) / size;
    const y = 1 - (Math.floor(pixel / size) + 0.5) / size;
    return forward(layers, [x, y].map(inputAt));
  });
}

function paint(canvas, pixels) {
  const image = new ImageData(canvas.width, canvas.height);
  pixels.forEach(([colour, opacity], i) => image.data.set([...colour, 255 * opacity], 4 * i));
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// Each panel builds its elements once, and returns the function that shows a step in them.

function boundaryPanel() {
  const svg = byId("points");
  const place = ([x, y]) => ({ cx: 40 + 460 * across(x, 0), cy: 460 * (1 - across(y, 1)) });
  const dots = run.inputs.map((point, i) => {
    const fill = `rgb(${CLASS_COLOURS[run.labels[i]]})`;
    const dot = add(svg, "circle", { ...place(point), r: run.inputs.length > 500 ? 3 : 5.5, fill });
    add(dot, "title", {}, `${run.classes[run.labels[i]]} at (${run.xy[i].map((x) => Number(x.toPrecision(7))).join(", ")})`);
    return dot;
  });
  ["translate(270 482)", "translate(28 230) rotate(-90)"].forEach((transform, axis) => {
    const ruler = add(svg, "g", { transform, "text-anchor": "middle" });
    const coordinates = run.xy.map((point) => point[axis]);
    const [low, high] = [smallest(coordinates), largest(coordinates)];
    const decimals = Math.min(20, Math.max(0, 2 - Math.floor(Math.log10(high - low || 1))));
    const reach = 460 * (0.5 - MARGIN);
    add(ruler, "text", { x: -reach }, low.toFixed(decimals));
    add(ruler, "text", { x: reach }, high.toFixed(decimals));
  });
  [byId("x-name").textContent, byId("y-name").textContent] = run.axes;
  run.classes.forEach((name, label) => {
    add(byId("legend"), "span", { style: `--colour: rgb(${CLASS_COLOURS[label]})` }, name);
  });

  return (step) => {
    const layers = run.weights[step];
    const shades = survey(layers, byId("boundary").width).map((outputs) => {
      const p = outputs.at(-1);
      const [first, second] = [...p].sort((a, b) => b - a);
      return [CLASS_COLOURS[winner(p)], 0.42 * Math.sqrt(first - second)];
    });
    paint(byId("boundary"), shades);
    const wrong = run.inputs.map((x, i) => winner(forward(layers, x).at(-1)) !== run.labels[i]);
    dots.forEach((dot, i) => dot.classList.toggle("mistake", wrong[i]));
    const right = wrong.filter((isWrong) => !isWrong).length;
    const loss = run.losses[step].toFixed(4);
    byId("status").textContent = `step ${step} · loss ${loss} · ${right} of ${dots.length} right`;
  };
}

const widths = [2, ...run.weights[0].map((neurons) => neurons.length)];
const nodeSize = Math.min(44, 270 / largest(widths), 250 / widths.length);
const nodes = widths.flatMap((width, layer) =>
  Array.from({ length: width }, (_, index) => ({ layer, index, ...position(layer, index) })),
);

function position(layer, index) {
  const spacing = Math.min(330 / widths[layer], 90);
  return {
    x: 26 + (388 * layer) / (widths.length - 1),
    y: 165 + spacing * (index - (widths[layer] - 1) / 2),
  };
}

/** Entry i of a node's weights (its bias is entry -1) in `run.weights` or `run.gradients`. */
const entry = (series, step, node, i) => series[step][node.layer - 1][node.index].at(i);

function describe(step, node, i) {
  const [value, gradient] = [run.weights, run.gradients].map((s) => short(entry(s, step, node, i)));
  const name = `layers[${node.layer - 1}].neurons[${node.index}].${i < 0 ? "b" : `w[${i}]`}`;
  return `${name} = ${value}, gradient ${gradient}`;
}

/** A size from 0 to 1, on one scale for the whole run so that growth and decay show. */
function scaleFor(series, power) {
  const peak = largest(series.flat(3).map(Math.abs)) || 1;
  return (number) => (Math.abs(number) / peak) ** power;
}

function edgeLines(svg, series, scale) {
  const edges = nodes.flatMap((node) =>
    nodes
      .filter((source) => source.layer === node.layer - 1)
      .map((source) => {
        const ends = { x1: source.x + nodeSize / 2, y1: source.y, x2: node.x - nodeSize / 2, y2: node.y };
        const line = add(svg, "line", ends);
        return { node, i: source.index, line, title: add(line, "title") };
      }),
  );
  return (step) => {
    for (const { node, i, line, title } of edges) {
      const number = entry(series, step, node, i);
      const size = scale(number);
      set(line, { class: signOf(number), "stroke-width": 0.4 + 6 * size, opacity: 0.3 + 0.7 * size });
      title.textContent = describe(step, node, i);
    }
  };
}

function weightsPanel() {
  const TILE_PIXELS = 32;
  const svg = byId("weights");
  const showEdges = edgeLines(svg, run.weights, scaleFor(run.weights, 1));
  const tiles = nodes.map(({ x, y }) => {
    const style = `left: ${x / 4.4}%; top: ${y / 3.3}%; width: ${nodeSize / 4.4}%`;
    return add(svg.parentNode, "canvas", { class: "tile", width: TILE_PIXELS, height: TILE_PIXELS, style });
  });
  return (step) => {
    showEdges(step);
    const plane = survey(run.weights[step], TILE_PIXELS);
    nodes.forEach((node, n) => {
      const levels = plane.map((outputs) => outputs[node.layer][node.index]);
      const peak = Math.max(1, largest(levels.map(Math.abs)));
      const colour = node.layer === widths.length - 1 ? CLASS_COLOURS[node.index] : POSITIVE;
      paint(tiles[n], levels.map((level) => [level < 0 ? NEGATIVE : colour, Math.abs(level) / peak]));
      tiles[n].title = node.layer ? describe(step, node, -1) : run.axes[node.index];
    });
  };
}

function gradientsPanel() {
  const svg = byId("gradients");
  const scale = scaleFor(run.gradients, 0.4); // the root keeps late, small gradients in sight
  const showEdges = edgeLines(svg, run.gradients, scale);
  const discs = nodes.flatMap((node) => {
    const group = add(svg, "g", { transform: `translate(${node.x} ${node.y})` });
    add(group, "circle", { class: "socket", r: nodeSize / 2 });
    const title = add(group, "title", {}, node.layer ? "" : run.axes[node.index]);
    return node.layer ? [{ node, title, disc: add(group, "circle") }] : [];
  });
  return (step) => {
    showEdges(step);
    for (const { node, title, disc } of discs) {
      const gradient = entry(run.gradients, step, node, -1);
      set(disc, { class: signOf(gradient), r: (nodeSize / 2) * scale(gradient) });
      title.textContent = describe(step, node, -1);
    }
    const squares = run.gradients[step].flat(2).reduce((sum, g) => sum + g * g, 0);
    byId("length").textContent = short(Math.sqrt(squares));
  };
}

function lossPanel() {
  const svg = byId("loss");
  const [left, top, bottom] = [48, 10, 126];
  const peak = largest(run.losses) || 1;
  const width = () => svg.clientWidth - left - 8;
  const seek = (event) => {
    const x = event.clientX - svg.getBoundingClientRect().left - left;
    if (event.buttons) jumpTo(Math.round((lastStep * x) / width()));
  };
  svg.addEventListener("pointerdown", seek);
  svg.addEventListener("pointermove", seek);
  return (step) => {
    const curve = run.losses.map((loss, i) => [
      left + (width() * i) / lastStep,
      bottom - ((bottom - top) * loss) / peak,
    ]);
    svg.replaceChildren();
    for (const [y, loss] of [[top, peak], [bottom, 0]]) {
      add(svg, "line", { x1: left, x2: left + width(), y1: y, y2: y });
      add(svg, "text", { x: left - 8, y: y + 5, "text-anchor": "end" }, short(loss));
    }
    add(svg, "text", { x: left, y: bottom + 20 }, "step 0");
    add(svg, "text", { x: left + width(), y: bottom + 20, "text-anchor": "end" }, lastStep);
    add(svg, "polyline", { class: "ahead", points: curve.join(" ") });
    add(svg, "polyline", { points: curve.slice(0, step + 1).join(" ") });
    add(svg, "circle", { cx: curve[step][0], cy: curve[step][1], r: 5 });
  };
}

/** A touch screen has no tooltips, so a tap writes one out under its panel, where it stays current. */
function readout(output) {
  const tip = (element) => element?.title || element?.querySelector(":scope > title")?.textContent;
  let picked;
  const update = () => (output.textContent = tip(picked) ?? "");
  output.parentNode.addEventListener("click", ({ clientX, clientY }) => {
    // A finger is wider than a line, so look in a widening spiral.
    const around = Array.from({ length: 48 }, (_, i) =>
      document.elementFromPoint(clientX + (i / 4) * Math.cos(i), clientY + (i / 4) * Math.sin(i)),
    );
    picked?.removeAttribute("data-picked");
    picked = around.flatMap((element) => [element, element?.parentElement]).find(tip);
    picked?.setAttribute("data-picked", "");
    update();
  });
  return update;
}

// The controls. The scrubber holds the current step, and keeps it within range.

const panels = [boundaryPanel(), weightsPanel(), gradientsPanel(), lossPanel()];
panels.push(...Array.from(document.querySelectorAll("output"), readout));
let timer = null;

function show(step) {
  scrubber.value = step;
  for (const panel of panels) panel(scrubber.valueAsNumber);
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function jumpTo(step) {
  pause();
  show(step);
}

function togglePlay() {
  if (timer !== null) return pause();
  if (scrubber.valueAsNumber === lastStep) show(0);
  byId("play").textContent = "Pause";
  timer = setInterval(() => {
    show(scrubber.valueAsNumber + Math.ceil(lastStep / 200));
    if (scrubber.valueAsNumber === lastStep) pause();
  }, 70);
}

byId("play").addEventListener("click", togglePlay);
scrubber.addEventListener("input", () => jumpTo(scrubber.valueAsNumber));
addEventListener("resize", () => show(scrubber.valueAsNumber));
addEventListener("keydown", (event) => {
  const step = scrubber.valueAsNumber;
  const target = { ArrowLeft: step - 1, ArrowRight: step + 1, Home: 0, End: lastStep }[event.key];
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (target !== undefined) jumpTo(target);
  else if (event.key === " " && event.target !== byId("play")) togglePlay();
  else return;
  event.preventDefault();
});

document.title = byId("title").textContent = run.title;
scrubber.max = lastStep;
show(0);
