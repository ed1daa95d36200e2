// What the three panels share: the theme's colours, canvases, and fields for numbers.

const byId = (id) => document.getElementById(id);
const HAS_URL = location.protocol !== "about:"; // A notebook's frame has no URL of its own.
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
const extent = (numbers) =>
  numbers.reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A canvas cannot read CSS variables, so each colour is looked up once as [red, green, blue]. */
const palette = {
  known: new Map(),
  of(name) {
    if (!this.known.has(name)) {
      const probe = document.body.appendChild(element("i", { style: `color: var(--${name})` }));
      this.known.set(
        name,
        getComputedStyle(probe)
          .color.match(/[\d.]+/g)
          .map(Number),
      );
      probe.remove();
    }
    return this.known.get(name);
  },
};
const colour = (name, opacity = 1) => `rgb(${palette.of(name).join(" ")} / ${opacity})`;
const seriesColour = (index) => `c${index % 10}`;

/** Write an entry of a legend for each of [text, colour, mark]. */
function showLegend(id, entries) {
  const legend = byId(id);
  if (legend.children.length !== entries.length) legend.replaceChildren(...entries.map(() => element("span")));
  entries.forEach(([text, hue, mark = "●"], i) => {
    Object.assign(legend.children[i], { textContent: text, style: `--hue: var(--${hue}); --mark: "${mark}"` });
  });
}

/** A canvas that fills its frame. `em` is the size of the page's type. */
class Surface {
  constructor(id) {
    this.canvas = byId(id);
    this.pen = this.canvas.getContext("2d");
    this.resize();
  }

  resize() {
    const { canvas, pen } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    const { fontSize, fontFamily } = getComputedStyle(canvas);
    this.em = parseFloat(fontSize);
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `${0.85 * this.em}px ${fontFamily}`, textBaseline: "middle", lineJoin: "round" });
  }

  clear() {
    this.pen.clearRect(0, 0, this.width, this.height);
  }

  /** Text that is too wide for its room is cut short. */
  write(text, x, y, textAlign = "center", room = Infinity, hue = "muted") {
    const excess = this.pen.measureText(text).width / room;
    Object.assign(this.pen, { textAlign, fillStyle: colour(hue) });
    this.pen.fillText(excess > 1 ? `${text.slice(0, Math.max(text.length / excess - 1, 1))}…` : text, x, y);
  }

  /** A line through [x, y] points. It breaks at any that is not finite. */
  line(points, strokeStyle, lineWidth, dashes = []) {
    const { pen } = this;
    pen.beginPath();
    points.forEach(([x, y], i) => (Number.isFinite(points[i - 1]?.[1]) ? pen.lineTo(x, y) : pen.moveTo(x, y)));
    Object.assign(pen, { strokeStyle, lineWidth }).setLineDash(dashes);
    pen.stroke();
    pen.setLineDash([]);
  }

  /** `find(x, y)` says what is under a pointer. Pressing on something can drag it; all else is a click. */
  onPointer({ find, grab, click, hover }) {
    const { canvas } = this;
    const place = ({ clientX, clientY }) => {
      const { left, top } = canvas.getBoundingClientRect();
      return [clientX - left, clientY - top];
    };
    let press, released;
    // A finger scrolls the page, unless it lands on something that can be dragged.
    canvas.addEventListener("touchmove", (event) => press?.drag && event.preventDefault(), { passive: false });
    canvas.onpointerdown = (event) => {
      const found = find(...place(event), event.pointerType === "touch");
      press = { at: place(event), found, drag: found && grab(found) };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const [x, y] = place(event);
      if (!press) return hover(find(x, y));
      const [dx, dy] = [x - press.at[0], y - press.at[1]];
      press.hasMoved ||= Math.hypot(dx, dy) > 4;
      if (press.hasMoved) press.drag?.(x, y, dx, dy);
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      released = press;
      press = undefined;
    };
    canvas.onclick = () => released && !released.hasMoved && click(released.found, ...released.at);
    canvas.onpointerleave = () => hover(undefined);
  }
}

/** Small pictures, one above the other, whose pixels are set one by one. */
class Bitmap {
  constructor(width, height) {
    this.canvas = element("canvas", { width, height });
    this.image = new ImageData(width, height);
  }

  set(pixel, [red, green, blue], opacity) {
    const { data } = this.image;
    data[4 * pixel] = red;
    data[4 * pixel + 1] = green;
    data[4 * pixel + 2] = blue;
    data[4 * pixel + 3] = 255 * opacity;
  }

  finished() {
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
    return this.canvas;
  }
}

/** A labelled field that sets a number as it is typed. Its `show` follows the number otherwise. */
function numberField(name, get, set) {
  const input = element("input", { autocomplete: "off" });
  const show = () => {
    input.value = formatNumber(get(), Math.abs(get()) < 0.1 ? 2 : 4).replaceAll("−", "-");
    // A field that cut 1e199 short would show another number.
    input.style.minWidth = input.value.length > 7 ? `${input.value.length + 2}ch` : "";
  };
  input.oninput = () => {
    const typed = parseNumber(input.value);
    input.ariaInvalid = !Number.isFinite(typed);
    if (Number.isFinite(typed)) set(typed);
  };
  input.onfocus = () => input.select();
  input.onblur = () => (input.ariaInvalid = false);
  input.onkeydown = (event) => {
    const nudge = { ArrowUp: 0.1, ArrowDown: -0.1 }[event.key];
    if (!nudge) return;
    event.preventDefault();
    set(get() + nudge);
    show();
  };
  const label = element("label", { title: name }, element("span", {}, name), input);
  return Object.assign(label, { show: () => input === document.activeElement || show() });
}
