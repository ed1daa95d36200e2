// Turns Python's instructions into JavaScript functions. It knows no calculus and no optimiser.

// V8 optimises functions of this size well. One function for a whole row runs 20 times slower.
const INSTRUCTIONS_A_FUNCTION = 300;
const INFIX = { add: "+", sub: "-", mul: "*", div: "/" };
const TESTS = { lt: "<", le: "<=", eq: "===", ne: "!==" };

const argumentsOf = ([name, ...args]) => (name === "constant" ? [] : args);

/** An instruction as source code, given that of its arguments. */
function spell(name, [a, b, c]) {
  if (name in INFIX) return `${a} ${INFIX[name]} ${b}`;
  if (name in TESTS) return `+(${a} ${TESTS[name]} ${b})`;
  if (name === "select") return `${a} !== 0 ? ${b} : ${c}`;
  if (name === "not") return `+(${a} === 0)`;
  return `+${name in INSTRUCTIONS ? "INSTRUCTIONS" : "Math"}.${name}(${b ? [a, b] : a})`;
}

const literal = ([name, number]) => name === "constant" && `(${Object.is(number, -0) ? "-0" : Number(number)})`;

/** For each instruction, whether it is one of these or depends on one. */
function dependents(code, sources) {
  const found = new Uint8Array(code.length);
  for (const node of sources) found[node] = 1;
  code.forEach((instruction, node) => (found[node] ||= argumentsOf(instruction).some((arg) => found[arg])));
  return found;
}

/** For each instruction, whether any of these results needs it. */
function neededBy(code, results) {
  const found = new Uint8Array(code.length);
  for (const node of results) found[node] = 1;
  for (let node = code.length; node--;) if (found[node]) for (const arg of argumentsOf(code[node])) found[arg] = 1;
  return found;
}

/**
 * One row of a model, in three stages that run in this order: `predict` needs no target, `score`
 * gives the loss, and `backward` adds to `gradient`. Results are in `memory`, by instruction.
 */
class Machine {
  constructor(model, inputs) {
    const { code } = model;
    this.memory = Float64Array.from(code, ([name, number]) => (name === "constant" ? Number(number) : 0));
    this.weights = new Float64Array(model.weights.length);
    this.gradient = new Float64Array(model.weights.length);
    this.rowNodes = model.row;

    const shown = model.columns.flatMap(({ units }) => units.map((unit) => unit.output));
    const kept = new Set([...model.outputs, ...shown, model.loss, model.isValid]);
    const readsTarget = dependents(code, model.row.slice(inputs));
    const forward = neededBy(code, kept);
    const backward = neededBy(
      code,
      model.gradient.filter((node) => node !== null),
    );
    const stages = [[], [], []];
    code.forEach(([name], node) => {
      if (name === "input" || name === "constant") return;
      if (forward[node]) stages[readsTarget[node]].push(node);
      else if (backward[node]) stages[2].push(node);
    });
    const pieces = stages.map((nodes) =>
      Array.from({ length: 1 + nodes.length / INSTRUCTIONS_A_FUNCTION }, (_, i) =>
        nodes.slice(i * INSTRUCTIONS_A_FUNCTION, (i + 1) * INSTRUCTIONS_A_FUNCTION),
      ),
    );
    [this.predict, this.score, this.backward] = this.link(model, pieces, kept);
  }

  /** A function for each stage. A number stays in a local variable unless another piece reads it. */
  link({ code, weights, gradient }, pieces, kept) {
    const home = new Map(pieces.flat().flatMap((piece) => piece.map((node) => [node, piece])));
    const weightAt = new Map(weights.map((node, place) => [node, place]));
    const read = (node, piece) => {
      if (home.get(node) === piece) return `v${node}`;
      kept.add(node);
      return literal(code[node]) || (weightAt.has(node) ? `w[${weightAt.get(node)}]` : `m[${node}]`);
    };
    const after = new Map(); // what follows an instruction, or a piece: additions to the gradient
    const last = pieces[2].at(-1);
    gradient.forEach((node, place) => {
      if (node === null) return;
      const [key, piece] = pieces[2].includes(home.get(node)) ? [node, home.get(node)] : [last, last];
      after.set(key, `${after.get(key) ?? ""}g[${place}] += ${read(node, piece)};`);
    });
    const formulas = new Map();
    for (const [node, piece] of home) {
      formulas.set(
        node,
        spell(
          code[node][0],
          argumentsOf(code[node]).map((arg) => read(arg, piece)),
        ),
      );
    }
    const line = (node) =>
      `const v${node} = ${kept.has(node) ? `m[${node}] = ` : ""}${formulas.get(node)};${after.get(node) ?? ""}`;
    const name = (stage, i) => `stage${stage}_${i}`;
    const functions = pieces.flatMap((stage, s) =>
      stage.map((piece, i) => `const ${name(s, i)} = () => {${piece.map(line).join("\n")}${after.get(piece) ?? ""}};`),
    );
    const stages = pieces.map((stage, s) => `() => {${stage.map((_, i) => `${name(s, i)}();`).join("")}}`);
    const source = `const [m, w, g] = arrays; ${functions.join("\n")} return [${stages}];`;
    return new Function("arrays", source)([this.memory, this.weights, this.gradient]);
  }

  /** Set the numbers of a row, from this place on. */
  load(numbers, first = 0) {
    for (let i = 0; i < numbers.length; i++) this.memory[this.rowNodes[first + i]] = numbers[i];
  }
}

/**
 * An optimiser's rule, as a loop over some weights. It reads `from`, which has the weights and then
 * each part of the state, and writes to `to`. It returns whether all that it wrote is finite.
 */
function compileRule({ code, results }) {
  const given = ["rate", "decay", "step", "norm", "from[0][i]", "gradient[i]"];
  results.slice(1).forEach((_, part) => given.push(`from[${part + 1}][i]`));
  const isOwn = dependents(code, [...given.keys()].slice(4));
  const lines = [[], []];
  code.forEach((instruction, node) => {
    const args = argumentsOf(instruction).map((arg) => `v${arg}`);
    lines[isOwn[node]].push(
      `const v${node} = ${given[node] ?? (literal(instruction) || spell(instruction[0], args))};`,
    );
  });
  const stores = results.map((node, part) => `check += 0 * (to[${part}][i] = v${node});`);
  return new Function(
    "places, from, to, gradient, rate, decay, step, norm",
    `let check = 0; ${lines[0].join("")}
     for (let k = 0; k < places.length; k++) { const i = places[k]; ${lines[1].join("")} ${stores.join("")} }
     return check === 0;`,
  );
}
