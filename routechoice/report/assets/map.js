// A canvas that draws a network's links, and can be moved and zoomed.
//
// Stroking every link takes too long for each frame of a drag. So the links are kept as a picture,
// which is shifted and stretched while the view moves, and painted again once it rests.

const REST_MILLISECONDS = 120;
const HELD_REST_MILLISECONDS = 700; // a hand that slows down in mid-drag should not cause a stutter
const REACH_PIXELS = 10;
const SMALLEST_VIEW_METRES = 60;

class LinkMap {
  #picture = document.createElement("canvas");
  #painted = null; // the view that the picture shows
  #held = null; // the last event of a drag
  #timer = 0;
  #frame = 0;
  #strokes = [];
  #overlay = [];
  #markers = [];

  constructor(canvas, { sizes, steps, perMetre }, ink) {
    Object.assign(this, { canvas, ink });
    this.start = new Uint32Array(sizes.length + 1);
    sizes.forEach((size, link) => (this.start[link + 1] = this.start[link] + 2 * size));
    this.xy = Float64Array.from(steps, (step) => step / perMetre);
    for (let at = 2; at < steps.length; at++) this.xy[at] += this.xy[at - 2];
    this.links = sizes.map((_, link) => link);
    this.boxes = this.links.map((link) => this.#box([link]));
    this.#measure();
    this.frame(this.links);
    this.wholeScale = this.view.scale;
    this.#listen();
    new ResizeObserver(() => (this.#measure(), this.#paint())).observe(canvas);
  }

  // A stroke is {links, colour, width, aside}, where `aside` moves it to the driver's right.
  // `strokes` may be many, `overlay` must be few. A marker is {point, label}.
  show({ strokes, overlay, markers }) {
    [this.#strokes, this.#overlay, this.#markers] = [strokes, overlay, markers];
    this.#paint();
  }

  frame(links) {
    const [west, south, east, north] = this.#box(links);
    const span = (low, high) => Math.max(high - low, SMALLEST_VIEW_METRES);
    const scale = 0.88 * Math.min(this.width / span(west, east), this.height / span(south, north));
    this.#move({ x: (west + east) / 2, y: (south + north) / 2, scale });
  }

  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const [x, y] = this.#toMap(left, top);
    const most = this.width / SMALLEST_VIEW_METRES;
    const scale = Math.min(Math.max(this.view.scale * factor, this.wholeScale / 2), most);
    const kept = this.view.scale / scale;
    this.#move({ x: x + (this.view.x - x) * kept, y: y + (this.view.y - y) * kept, scale });
  }

  pan(right, down) {
    const { x, y, scale } = this.view;
    this.#move({ x: x - right / scale, y: y + down / scale, scale });
  }

  firstPoint = (link) => this.xy.subarray(this.start[link], this.start[link] + 2);
  lastPoint = (link) => this.xy.subarray(this.start[link + 1] - 2, this.start[link + 1]);

  // The nearest link, or -1. Of a street's two directions, the one with the pointer on its right.
  linkAt(left, top) {
    const [x, y] = this.#toMap(left, top);
    const { xy, start } = this;
    const pixel = 1 / this.view.scale;
    let [best, least] = [-1, REACH_PIXELS * pixel];
    for (const link of this.#within(this.links, [x - least, y - least, x + least, y + least])) {
      for (let at = start[link]; at < start[link + 1] - 2; at += 2) {
        const [px, py] = [x - xy[at], y - xy[at + 1]];
        const [dx, dy] = [xy[at + 2] - xy[at], xy[at + 3] - xy[at + 1]];
        const along = Math.min(Math.max((px * dx + py * dy) / (dx * dx + dy * dy) || 0, 0), 1);
        const onLeft = dx * py > dy * px;
        const gap = Math.hypot(px - along * dx, py - along * dy) + (onLeft ? pixel / 2 : 0);
        if (gap < least) [best, least] = [link, gap];
      }
    }
    return best;
  }

  #listen() {
    const { canvas } = this;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#held = event;
    };
    canvas.onpointermove = (event) => {
      const held = this.#held;
      if (event.pointerId !== held?.pointerId) return;
      this.pan(event.clientX - held.clientX, event.clientY - held.clientY);
      this.#held = event;
    };
    canvas.onlostpointercapture = () => {
      this.#held = null;
      if (this.#painted !== this.view) this.#paint();
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
    };
    const arrows = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
    const factors = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
    canvas.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key in arrows) this.pan(...arrows[event.key]);
      else if (event.key in factors) this.zoom(factors[event.key]);
      else return;
      event.preventDefault();
    };
  }

  #measure() {
    // A hidden page, such as a folded cell of a notebook, has no size yet.
    this.width = this.canvas.clientWidth || 800;
    this.height = this.canvas.clientHeight || 600;
    for (const canvas of [this.canvas, this.#picture]) {
      canvas.width = Math.round(this.width * devicePixelRatio);
      canvas.height = Math.round(this.height * devicePixelRatio);
    }
  }

  #move(view) {
    this.view = view;
    clearTimeout(this.#timer);
    const rest = this.#held ? HELD_REST_MILLISECONDS : REST_MILLISECONDS;
    this.#timer = setTimeout(() => this.#paint(), rest);
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#compose());
  }

  #paint() {
    clearTimeout(this.#timer);
    const context = this.#cleared(this.#picture);
    const weight = Math.min((this.view.scale / this.wholeScale) ** 0.35, 2.2);
    for (const stroke of this.#strokes) this.#stroke(context, stroke, weight);
    this.#painted = this.view;
    this.#compose();
  }

  #compose() {
    const context = this.#cleared(this.canvas);
    const { x, y, scale } = this.#painted ?? this.view;
    const [left, top] = this.#toScreen(x, y);
    const [width, height] = [this.width, this.height].map((side) => side * this.view.scale / scale);
    context.drawImage(this.#picture, left - width / 2, top - height / 2, width, height);
    for (const stroke of this.#overlay) this.#stroke(context, stroke, 1);
    for (const marker of this.#markers) this.#mark(context, marker);
    this.#drawScaleBar(context);
  }

  #cleared(canvas) {
    const context = canvas.getContext("2d");
    context.setTransform(canvas.width / this.width, 0, 0, canvas.height / this.height, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    context.lineCap = context.lineJoin = "round";
    return context;
  }

  #stroke(context, { links, colour, width, aside }, weight) {
    const { xy, start } = this;
    const shift = aside ? (width * weight) / 2 : 0;
    const seen = [...this.#toMap(-20, this.height + 20), ...this.#toMap(this.width + 20, -20)];
    context.beginPath();
    for (const link of this.#within(links, seen)) {
      for (let at = start[link]; at < start[link + 1]; at += 2) {
        const [before, after] = [Math.max(at - 2, start[link]), Math.min(at + 2, start[link + 1] - 2)];
        const [dx, dy] = [xy[after] - xy[before], xy[after + 1] - xy[before + 1]];
        const across = shift && shift / (Math.hypot(dx, dy) || 1);
        const [left, top] = this.#toScreen(xy[at], xy[at + 1]);
        context[at === start[link] ? "moveTo" : "lineTo"](left + dy * across, top + dx * across);
      }
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: width * weight }).stroke();
  }

  #mark(context, { point, label }) {
    const [left, top] = this.#toScreen(...point);
    context.beginPath();
    context.arc(left, top, 10, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: this.ink, strokeStyle: "white", lineWidth: 2 });
    context.fill();
    context.stroke();
    Object.assign(context, { fillStyle: "white", font: "bold 12px sans-serif", textAlign: "center" });
    context.fillText(label, left, top + 4);
  }

  #drawScaleBar(context) {
    const most = 130 / this.view.scale;
    const power = 10 ** Math.floor(Math.log10(most));
    const metres = power * ([5, 2].find((step) => step * power <= most) ?? 1);
    Object.assign(context, { fillStyle: this.ink, font: "12px sans-serif", textAlign: "left" });
    context.fillRect(12, this.height - 14, metres * this.view.scale, 2);
    context.fillText(metres < 1000 ? `${metres} m` : `${metres / 1000} km`, 12, this.height - 20);
  }

  #toScreen(x, y) {
    const { view, width, height } = this;
    return [width / 2 + (x - view.x) * view.scale, height / 2 - (y - view.y) * view.scale];
  }

  #toMap(left, top) {
    const { view, width, height } = this;
    return [view.x + (left - width / 2) / view.scale, view.y - (top - height / 2) / view.scale];
  }

  // [west, south, east, north]
  #box(links) {
    const box = [Infinity, Infinity, -Infinity, -Infinity];
    for (const link of links) {
      for (let at = this.start[link]; at < this.start[link + 1]; at++) {
        box[at % 2] = Math.min(box[at % 2], this.xy[at]);
        box[2 + (at % 2)] = Math.max(box[2 + (at % 2)], this.xy[at]);
      }
    }
    return box;
  }

  #within(links, [west, south, east, north]) {
    return links.filter((link) => {
      const box = this.boxes[link];
      return box[0] <= east && box[1] <= north && box[2] >= west && box[3] >= south;
    });
  }
}
