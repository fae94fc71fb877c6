import { call } from "./api.js";
import { answer, bars, byId, cost, element, guarded, hint, pen, trace } from "./view.js";

const BUNDLED = ["alnum", "digits", "upper", "lower"];

// The first two channels of the features are x and y. Both pictures are drawn from the same places.
function plot(id, values, steps, lineWidth) {
  const canvas = byId(id);
  const context = pen(canvas, lineWidth);
  const radius = 0.42 * canvas.clientHeight;
  const along = (channel, size) => values.slice(channel * steps, (channel + 1) * steps).map((v) => size / 2 + radius * v);
  if (values.length) trace(context, { x: along(0, canvas.clientWidth), y: along(1, canvas.clientHeight) });
}

function showShare({ shape = [0], values = [], words = [] } = {}) {
  const steps = shape.at(-1);
  plot("seen", values, steps, 3);
  plot("noise", words.map((word) => Number(BigInt(word)) / 2 ** 63), steps, 1.5);
  byId("words").textContent = words.length ? `${values[0].toFixed(4)} arrived as ${words[0]}` : "";
}

function details({ candidates, characters }) {
  if (!characters) return bars(candidates);
  return bars(characters.flatMap((character) => character.candidates.slice(0, 1)));
}

export function recognise(pad, models) {
  const rank = ({ name }) => [...BUNDLED, name].indexOf(name);
  const ofInk = models.filter((model) => model.features).sort((a, b) => rank(a) - rank(b));
  byId("model").replaceChildren(...ofInk.map(({ name }) => element("option", {}, name)));

  const update = guarded(async (isStale) => {
    const sample = pad.sample;
    const request = { model: byId("model").value, samples: [sample], split: byId("split").checked, show_share: true };
    const found = sample && (await call("POST", "recognize", request));
    if (isStale()) return;
    showShare(found?.share);
    if (!found) return byId("reading").replaceChildren(hint("The answer appears here. No server sees it, or your ink."));
    const [result] = found.results;
    byId("reading").replaceChildren(answer(result.label), details(result), cost(found.cost));
  });
  for (const id of ["model", "split"]) byId(id).addEventListener("change", update);
  return { prompt: "Write a character", show: update, onInk: update };
}
