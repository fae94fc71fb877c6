// All text reaches the page through these, as text nodes, so a name or a label is never markup.
export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const hint = (text) => element("p", { className: "quiet" }, text);

export const answer = (text, tone = "") => element("p", { className: `answer ${tone}` }, text);

export function bars(candidates) {
  const rows = candidates.map(({ label, confidence }) =>
    element("li", {},
      element("span", {}, label),
      element("progress", { value: confidence, ariaHidden: true }),
      element("span", {}, `${(100 * confidence).toFixed(1)} %`)));
  return element("ol", { className: "candidates" }, ...rows);
}

export function cost({ rounds, bytes, ms }) {
  const figures = [`${rounds} rounds`, `${(bytes / 1e6).toFixed(2)} MB`, `${ms.toFixed(0)} ms`];
  return element("p", { className: "cost" }, ...figures.map((figure) => element("span", {}, figure)));
}

// Wraps an action so that its failure shows. It gets a function that says whether a later call has begun.
export function guarded(action) {
  let calls = 0;
  return async () => {
    const mine = ++calls;
    byId("problem").hidden = true;
    try {
      await action(() => mine !== calls);
    } catch (error) {
      if (mine === calls) Object.assign(byId("problem"), { textContent: error.message, hidden: false });
    }
  };
}

// A button that ignores presses while its action runs. It is not disabled, as that would drop the focus.
export function onPress(button, action) {
  const run = guarded(action);
  button.addEventListener("click", async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    await run();
    button.ariaBusy = "false";
  });
}

// A canvas's context, cleared, in CSS pixels and its CSS colour.
export function pen(canvas, lineWidth) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(context, { lineWidth, lineCap: "round", lineJoin: "round", strokeStyle: getComputedStyle(canvas).color });
}

export function trace(context, { x, y }) {
  context.beginPath();
  context.moveTo(x[0], y[0]);
  x.forEach((_, i) => context.lineTo(x[i] + 0.01, y[i]));
  context.stroke();
}
