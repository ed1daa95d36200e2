// Pan and zoom: by drag, wheel and pinch, and by itself to keep the current step in view.

class Camera {
  static TEXT_VANISHES = 0.22;

  constructor(svg, graph, onTap) {
    this.svg = svg;
    this.graph = graph;
    this.whole = boxAround([
      ...graph.figures.map((figure) => figure.box),
      ...graph.wires.flatMap(({ label, points }) =>
        [label ?? points[0], ...points].map((at) => [...at, 0, 20]),
      ),
    ]);
    this.pointers = new Map();
    this.reset();
    svg.addEventListener("pointerdown", (event) => {
      if (!this.pointers.size) this.press = { target: event.target, travel: 0 };
      this.pointers.set(event.pointerId, event);
      svg.setPointerCapture(event.pointerId);
    });
    svg.addEventListener("pointermove", (event) => this.drag(event));
    for (const end of ["pointerup", "pointercancel"]) {
      svg.addEventListener(end, (event) => this.pointers.delete(event.pointerId));
    }
    // Not on pointerup: a tap's click comes after that, and would land on whatever had just opened.
    svg.addEventListener("click", (event) => {
      if (!(this.press?.travel >= 6)) onTap(this.press?.target ?? event.target);
      this.press = undefined;
    });
    svg.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
  }

  measure() {
    const { width, height } = this.svg.getBoundingClientRect();
    this.screen = [width, height];
    const margin = Math.min(24, height / 16);
    this.room = this.screen.map((length) => Math.max(length - 2 * margin, 1));
    // Scales go by the page's type, which grows with the screen. A card's numbers are 17 high.
    const type = parseFloat(getComputedStyle(document.documentElement).fontSize);
    this.readable = Math.max(0.85 * type, 14) / 17;
    this.legible = Math.max(0.65 * type, 10) / 17;
    this.largest = (1.7 * type) / 17;
    // Above the matrices, the picture is a low strip, which may scroll sideways but not up and down.
    if (document.body.matches(".layers")) this.readable = Math.min(this.readable, this.room[1] / this.whole[3]);
  }

  scaleToFit([, , width, height]) {
    return Math.min(this.room[0] / width, this.room[1] / height, this.largest);
  }

  /** The whole graph if it can be read that way, else a close view that follows the steps. */
  reset() {
    this.measure();
    this.automatic = true;
    const fitting = this.scaleToFit(this.whole);
    this.move(this.whole[0], this.whole[1], fitting < this.legible ? this.readable : fitting);
  }

  resize() {
    if (this.automatic) return this.reset();
    this.measure();
    this.move(...this.centre, this.scale);
  }

  fit() {
    this.automatic = false;
    this.move(this.whole[0], this.whole[1], this.scaleToFit(this.whole));
  }

  move(x, y, scale) {
    this.centre = [x, y];
    this.scale = scale;
    const [left, top] = [this.screen[0] / 2 - x * scale, this.screen[1] / 2 - y * scale];
    byId("world").setAttribute("transform", `translate(${left} ${top}) scale(${scale})`);
    this.svg.classList.toggle("distant", scale < Camera.TEXT_VANISHES);
    byId("follow").disabled = this.automatic;
    this.graph.frame(this.view);
  }

  /** The part of the graph that is on the screen, as a box. */
  get view() {
    return [...this.centre, this.screen[0] / this.scale, this.screen[1] / this.scale];
  }

  /** Bring the figures into view, or at least the first, if they are not there already. */
  follow(figures) {
    if (!figures.length) return;
    let box = boxAround(figures.map((figure) => figure.box));
    let scale = this.scale;
    // A change of scale is slow in a large graph, so there the camera only pans.
    if (this.automatic && !this.graph.large && this.scaleToFit(this.whole) < this.legible) {
      const fitting = this.scaleToFit(box);
      scale = fitting < this.legible ? this.readable : Math.min(fitting, this.readable);
    }
    if (this.scaleToFit(box) < Math.min(scale, this.largest)) box = this.towards(figures[0].box, box, scale);
    const centre = this.centre.map((now, axis) => {
      const half = this.room[axis] / scale / 2;
      if (Math.abs(box[axis] - now) + box[axis + 2] / 2 <= half + 1) return now;
      // Centre on the step, but waste no screen beyond the edge of the graph.
      const slack = Math.max(this.whole[axis + 2] / 2 - half, 0);
      return clamp(box[axis], this.whole[axis] - slack, this.whole[axis] + slack);
    });
    this.move(...centre, scale);
  }

  /** The screenful that holds `first` and as much of `all` as it can. */
  towards(first, all, scale) {
    const size = this.room.map((length, axis) => Math.min(length / scale, all[axis + 2]));
    const centre = size.map((length, axis) => {
      const slack = Math.max(length - first[axis + 2], 0) / 2;
      return clamp(all[axis], first[axis] - slack, first[axis] + slack);
    });
    return [...centre, ...size];
  }

  /** Zoom about a point of the window, by default the middle of the picture. */
  zoom(factor, point) {
    const { left, top, width, height } = this.svg.getBoundingClientRect();
    const offset = point ? [point[0] - left - width / 2, point[1] - top - height / 2] : [0, 0];
    const smallest = Math.min(this.scaleToFit(this.whole) / 2, this.readable);
    const scale = clamp(this.scale * factor, smallest, 6);
    const [x, y] = this.centre.map((c, axis) => c + offset[axis] * (1 / this.scale - 1 / scale));
    this.automatic = false;
    this.move(x, y, scale);
  }

  scroll(event) {
    // In a notebook the wheel scrolls the page, and zooms only with Ctrl.
    if (window.parent !== window && !event.ctrlKey) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(Math.exp(-pixels / (event.ctrlKey ? 150 : 500)), [event.clientX, event.clientY]);
  }

  drag(event) {
    const last = this.pointers.get(event.pointerId);
    if (!last) return;
    this.pointers.set(event.pointerId, event);
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    this.press.travel += Math.hypot(dx, dy);
    const other = [...this.pointers.values()].find((pointer) => pointer !== event);
    if (!other) {
      return this.move(this.centre[0] - dx / this.scale, this.centre[1] - dy / this.scale, this.scale);
    }
    const gap = (to) => Math.hypot(to.clientX - other.clientX, to.clientY - other.clientY) || 1;
    this.zoom(gap(event) / gap(last), [other.clientX, other.clientY]);
  }
}
