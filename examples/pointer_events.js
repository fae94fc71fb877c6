// Recognise what is written on an element, from its pointer events.
// The client service refuses other sites, so serve your page from the same origin, or have `url`
// be a route of your own back end that passes the request on and adds the token.
export function recognizeOn(surface, { url, token, model, onAnswer }) {
  const strokes = [];
  const add = (event) => {
    const { x, y, t } = strokes.at(-1);
    x.push(event.clientX);
    y.push(event.clientY);
    t.push(event.timeStamp);
  };

  surface.style.touchAction = "none";
  surface.addEventListener("pointerdown", (event) => {
    surface.setPointerCapture(event.pointerId);
    strokes.push({ x: [], y: [], t: [] });
    add(event);
  });
  surface.addEventListener("pointermove", (event) => {
    if (surface.hasPointerCapture(event.pointerId)) add(event);
  });
  surface.addEventListener("pointerup", async () => {
    const response = await fetch(url, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}` },
      body: JSON.stringify({ model, samples: [{ strokes }] }),
    });
    onAnswer(await response.json());
  });
}
