// The instructions that Python's formulas come down to. A condition is 1 or 0.

/** 1 − erf(x) for x ≥ 2, by its continued fraction. */
function erfTail(x) {
  let fraction = x;
  for (let k = 80; k > 0; k--) fraction = x + k / 2 / fraction;
  return Math.exp(-x * x) / (fraction * Math.sqrt(Math.PI));
}

function erf(x) {
  if (!(Math.abs(x) < 2)) return Math.sign(x) * (1 - erfTail(Math.abs(x)));
  let [sum, term] = [x, x]; // a series whose terms all have one sign, so that none cancel
  for (let k = 1; k < 40; k++) sum += term *= (2 * x * x) / (2 * k + 1);
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

// Any other instruction, such as exp or atan2, is the function of that name in Math.
const INSTRUCTIONS = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  neg: (a) => -a,
  // JavaScript alone makes nan of 1 ** nan and (−1) ** inf.
  pow: (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b),
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  and: (a, b) => a !== 0 && b !== 0,
  or: (a, b) => a !== 0 || b !== 0,
  not: (a) => a === 0,
  select: (condition, a, b) => (condition !== 0 ? a : b),
  fmod: (a, b) => a % b,
  erf,
  erfc: (x) => (x >= 2 ? erfTail(x) : 1 - erf(x)),
};

class Program {
  /** An instruction whose name is a number calls that one of the routines. */
  constructor({ code, places, routines = [] }) {
    const callees = routines.map((routine) => new Program(routine));
    this.places = places;
    this.memory = Float64Array.from(code, ([name, constant]) => (name === "constant" ? Number(constant) : 0));
    this.code = code
      .map((instruction, place) => {
        const [name, a, b, c] = instruction;
        return { name, run: INSTRUCTIONS[name] ?? Math[name], callee: callees[name], instruction, place, a, b, c };
      })
      .filter(({ name }) => name !== "constant" && name !== "input");
    this.unknown = this.code.find(({ run, callee }) => !run && !callee)?.name;
  }

  /** Every quantity, from the first few. */
  run(inputs) {
    this.memory.set(inputs);
    this.execute();
    return this.places.map((place) => this.memory[place]);
  }

  /** As a routine: its one result, from the places in the caller's memory that an instruction lists. */
  call(callers, instruction) {
    for (let i = 1; i < instruction.length; i++) this.memory[i - 1] = callers[instruction[i]];
    this.execute();
    return this.memory[this.places[0]];
  }

  execute() {
    const { memory } = this;
    for (const { run, callee, instruction, place, a, b, c } of this.code) {
      if (callee) memory[place] = callee.call(memory, instruction);
      else if (b === undefined) memory[place] = run(memory[a]);
      else if (c === undefined) memory[place] = run(memory[a], memory[b]);
      else memory[place] = run(memory[a], memory[b], memory[c]);
    }
  }
}
