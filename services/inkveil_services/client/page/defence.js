import { call, Problem } from "./api.js";
import { answer, bars, byId, guarded, hint, onPress } from "./view.js";

const GENERATIONS = 40;
const MUTANTS = 96;
const KNOTS = 14;
// As a share of half the character's size, which is how ε is stated everywhere.
const EPSILON_STEP = 0.006;

const classify = async (samples, defense, alternatives) =>
  (await call("POST", "classify", { model: byId("alphabet").value, samples, defense, alternatives })).results;

function halfSize({ strokes }) {
  const span = (values) => values.reduce((a, b) => Math.max(a, b)) - values.reduce((a, b) => Math.min(a, b));
  return Math.max(...["x", "y"].map((axis) => span(strokes.flatMap((stroke) => stroke[axis])))) / 2;
}

// Interpolated, where `place` falls between two values.
const at = (values, place) => values[Math.floor(place)] * (1 - (place % 1)) + values[Math.ceil(place)] * (place % 1);

// Strokes with evenly many points, so that a bend has something to move and a request stays small.
function evened({ strokes }, points = 40) {
  const even = (values) => Array.from({ length: points }, (_, i) => at(values, ((values.length - 1) * i) / (points - 1)));
  return { strokes: strokes.map(({ x, y }) => ({ x: even(x), y: even(y) })) };
}

// `bend` has a number from -1 to 1 for each knot of each axis of each stroke.
function bent({ strokes }, bend, reach) {
  const moved = (values, row) => values.map((v, i) => v + reach * at(bend[row], ((KNOTS - 1) * i) / (values.length - 1)));
  return { strokes: strokes.map(({ x, y }, i) => ({ x: moved(x, 2 * i), y: moved(y, 2 * i + 1) })) };
}

const mutated = (bend) => bend.map((row) => row.map((v) => (Math.random() < 0.15 ? Math.sign(Math.random() - 0.5) : v)));

export function defence(pad) {
  async function compare(sample, isStale) {
    const results = sample && (await Promise.all(["none", "tta"].map((defense) => classify([sample], defense, 3))));
    if (isStale()) return;
    ["undefended", "defended"].forEach((id, i) => {
      const [result] = results?.[i] ?? [];
      byId(id).replaceChildren(...(result ? [answer(result.label), bars(result.candidates)] : [hint("Write a character.")]));
    });
  }

  const update = guarded((isStale) => {
    byId("attacked").textContent = "";
    return compare(pad.sample, isStale);
  });

  onPress(byId("attack"), async () => {
    const sample = pad.sample;
    if (!sample) throw new Problem(422, "Write a character first.");
    const [ink, [{ label }], written] = [evened(sample), await classify([sample], "none", 0), JSON.stringify(sample)];
    const isStale = () => JSON.stringify(pad.sample) !== written;
    const belief = ({ candidates: [first, second] }) =>
      first.label === label ? Math.log(first.confidence / (second.confidence + 1e-6)) : -first.confidence;
    let bend = Array.from({ length: 2 * ink.strokes.length }, () => Array(KNOTS).fill(0));
    for (let generation = 1; generation <= GENERATIONS; generation++) {
      const epsilon = generation * EPSILON_STEP;
      const bends = Array.from({ length: MUTANTS }, () => mutated(bend));
      const samples = bends.map((each) => bent(ink, each, epsilon * halfSize(sample)));
      const beliefs = (await classify(samples, "none", 2)).map(belief);
      if (isStale()) return;
      const best = beliefs.indexOf(Math.min(...beliefs));
      [bend, pad.overlay] = [bends[best], samples[best].strokes];
      pad.draw();
      if (beliefs[best] < 0 || generation === GENERATIONS) {
        await compare(samples[best], isStale);
        const outcome = beliefs[best] < 0 ? "Fooled" : "Still not fooled";
        byId("attacked").textContent = `${outcome} at ε = ${epsilon.toFixed(2)}. The answers are for the red ink.`;
        return;
      }
    }
  });
  byId("alphabet").addEventListener("change", update);
  return { prompt: "Write a character, then attack it", show: update, onInk: update };
}
