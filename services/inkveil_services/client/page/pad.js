import { pen, trace } from "./view.js";

const STEP = 12;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// A surface to write on. `onChange` is called when a stroke ends or is removed.
export class Pad {
  strokes = [];
  overlay = [];
  onChange = () => {};
  #canvas;
  #open = null;
  #pointer = null;
  #cursor = null;
  #held = new Set();

  constructor(canvas) {
    this.#canvas = canvas;
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("lostpointercapture", () => this.#lift());
    canvas.addEventListener("keydown", (event) => this.#key(event));
    canvas.addEventListener("keyup", (event) => this.#held.delete(event.key));
    canvas.addEventListener("blur", () => this.#leave());
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  // A copy, since the pen may go on while a request is under way.
  get sample() {
    return this.strokes.length ? { strokes: structuredClone(this.strokes) } : null;
  }

  undo() {
    this.strokes.pop();
    this.#changed();
  }

  clear() {
    this.strokes = [];
    this.#changed();
  }

  draw() {
    const context = pen(this.#canvas, 4);
    context.globalAlpha = this.overlay.length ? 0.3 : 1;
    this.strokes.forEach((stroke) => trace(context, stroke));
    Object.assign(context, { globalAlpha: 1, strokeStyle: "#e5484d", lineWidth: 3 });
    this.overlay.forEach((stroke) => trace(context, stroke));
    if (this.#cursor) {
      context.beginPath();
      context.arc(this.#cursor.x, this.#cursor.y, this.#open ? 3 : 8, 0, 2 * Math.PI);
      context.stroke();
    }
  }

  #changed() {
    this.#open = this.#pointer = null;
    this.overlay = [];
    this.draw();
    this.onChange();
  }

  #begin(channels) {
    this.#open = Object.fromEntries([...channels].map((channel) => [channel, []]));
    this.strokes.push(this.#open);
  }

  #add(point) {
    for (const channel in this.#open) this.#open[channel].push(point[channel]);
  }

  #lift() {
    if (this.#open) this.#changed();
  }

  #leave() {
    this.#held.clear();
    this.#cursor = null;
    this.#lift();
    this.draw();
  }

  #press(event) {
    if (this.#pointer !== null || event.button !== 0) return;
    this.#leave();
    this.#pointer = event.pointerId;
    this.#canvas.setPointerCapture(event.pointerId);
    // Only a pen reports a pressure that means anything.
    this.#begin(event.pointerType === "pen" ? "xytp" : "xyt");
    this.#move(event);
  }

  #move(event) {
    if (event.pointerId !== this.#pointer) return;
    const { left, top } = this.#canvas.getBoundingClientRect();
    const between = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY, timeStamp, pressure } of between.length ? between : [event]) {
      this.#add({ x: clientX - left, y: clientY - top, t: timeStamp, p: pressure });
    }
    this.draw();
  }

  #key(event) {
    const { clientWidth, clientHeight } = this.#canvas;
    if (this.#pointer !== null || !(event.key in ARROWS || [" ", "Backspace", "Escape"].includes(event.key))) return;
    event.preventDefault();
    const cursor = (this.#cursor ??= { x: clientWidth / 2, y: clientHeight / 4 });
    if (event.key === "Backspace") this.undo();
    else if (event.key === "Escape") this.clear();
    else if (event.key === " " && this.#open) this.#lift();
    else if (event.key === " ") this.#begin("xy");
    else this.#held.add(event.key);
    // Two arrows held together move along a diagonal.
    for (const [right, down] of [...this.#held].map((key) => ARROWS[key])) {
      cursor.x = Math.min(Math.max(cursor.x + STEP * right, 0), clientWidth);
      cursor.y = Math.min(Math.max(cursor.y + STEP * down, 0), clientHeight);
    }
    this.#add(cursor);
    this.draw();
  }
}
