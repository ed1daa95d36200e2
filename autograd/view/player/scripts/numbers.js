// The walkthrough's numbers as they stand, and the phrases that are written with them.

/** As Python's `number` writes it: 0.1491, −2, 12345, 3.1e−7. */
function formatNumber(x, digits) {
  if (!Number.isFinite(x)) return Number.isNaN(x) ? "nan" : x > 0 ? "inf" : "−inf";
  const size = Math.abs(x);
  if (size >= 10 ** digits && size < 1e6) digits = String(Math.round(size)).length;
  let text = digits > 15 ? size.toExponential() : size.toExponential(digits - 1);
  // Python rounds an exact tie to the even digit, and JavaScript rounds it up.
  const tie = digits <= 15 && size.toExponential(digits + 30).match(/^([\d.]*[02468]\.?)50{30}(e.*)/);
  if (tie) text = tie[1] + tie[2];
  const [mantissa, exponent] = text.split("e").map(Number);
  const isPlain = exponent >= -4 && exponent < Math.min(digits, 16);
  text = isPlain ? String(Number(text)) : `${digits > 15 ? text.split("e")[0] : mantissa}e${exponent}`;
  return ((x < 0 ? "-" : "") + text).replaceAll("-", "−");
}

/** A typed number, such as -0.25, −1/4, 2,5 or inf; undefined if it is none. */
function parseNumber(text) {
  const plain = text.trim().toLowerCase().replaceAll("−", "-").replaceAll(",", ".");
  if (plain === "nan") return NaN;
  const parts = plain.replace(/inf(inity)?/, "Infinity").split("/");
  const [top, bottom = 1] = parts.map((part) => (part.trim() ? Number(part) : NaN));
  return parts.length > 2 || Number.isNaN(top / bottom) ? undefined : top / bottom;
}

class Numbers {
  /** The first values are those of the leaves and then the learning rate: the inputs. */
  constructor({ values, digits, program, rate, clauses }) {
    Object.assign(this, { digits, clauses });
    this.values = this.original = values.map(Number);
    this.inputCount = rate + 1;
    this.program = program && new Program(program);
    this.isLive = Boolean(program) && !this.program.unknown;
  }

  /** Give new values to some inputs, as [index, value] pairs, and work out all the rest. */
  edit(changes) {
    const inputs = this.values.slice(0, this.inputCount);
    for (const [index, value] of changes) inputs[index] = value;
    this.values = this.program.run(inputs);
  }

  /** Go back to the original leaves. The learning rate stays. */
  reset() {
    const rate = this.inputCount - 1;
    const kept = this.values[rate];
    this.values = this.original;
    if (kept !== this.original[rate]) this.edit([[rate, kept]]);
  }

  get isEdited() {
    return this.original.some((x, i) => i < this.inputCount - 1 && !Object.is(x, this.values[i]));
  }

  /** The words, numbers and captioned factors of a phrase, as its conditions stand now. */
  pieces(phrase = []) {
    return phrase.flatMap((piece) => {
      if (piece.clause !== undefined) return this.pieces(this.clauses[this.values[piece.clause]]);
      if (piece.when === undefined) return [piece];
      return this.pieces(this.values[piece.when] ? piece.then : piece.otherwise);
    });
  }

  write(phrase) {
    const written = this.pieces(phrase).map((piece) => {
      if (typeof piece === "string") return piece;
      if (piece.over) return this.write(piece.over);
      const [x, extra] = [this.values[piece.number], this.values[piece.extra]];
      const text = formatNumber(x, this.digits + (extra > 0 && extra < Infinity ? Math.ceil(extra) : 0));
      return piece.bracket && x < 0 ? `(${text})` : text;
    });
    return written.join("");
  }

  /** The first number in a phrase, if it has one. */
  read(phrase) {
    return this.values[this.pieces(phrase).find((piece) => piece.number !== undefined)?.number];
  }
}
