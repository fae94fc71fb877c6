import { call, Problem } from "./api.js";
import { answer, byId, cost, element, guarded, hint, onPress } from "./view.js";

function pathOf(id, what) {
  const name = byId(id).value.trim();
  // A path of dots or slashes would never reach the service to be refused.
  if (/^\.*$|\//.test(name)) throw new Problem(422, `Give ${what}: letters, digits and . _ @ + -`);
  return encodeURIComponent(name);
}

const gallery = () => `galleries/${pathOf("gallery", "the gallery a name")}`;
const subject = () => `${gallery()}/subjects/${pathOf("subject", "the writer's name")}`;

const unless = (status) => (error) => (error.status === status ? null : Promise.reject(error));

export function writers(pad) {
  let lines = [];

  function keep(kept) {
    lines = kept;
    byId("kept").textContent = lines.length ? `${lines.length} ${lines.length > 1 ? "lines" : "line"} kept` : "";
  }

  function body() {
    const samples = [...lines, pad.sample].filter(Boolean);
    const form = new FormData();
    for (const file of byId("files").files) form.append("files", file);
    if (!form.has("files") && !samples.length) throw new Problem(422, "Write something first, or choose a file.");
    if (!form.has("files")) return { samples };
    if (samples.length) form.append("files", new Blob([JSON.stringify(samples)]), "pad.json");
    return form;
  }

  function conclude(...shown) {
    byId("verdict").replaceChildren(...shown);
    byId("files").value = "";
    keep([]);
    pad.clear();
  }

  function row({ subject: name, remaining }) {
    const forget = element("button", { ariaLabel: `Forget ${name}` }, "Forget");
    const path = `${gallery()}/subjects/${encodeURIComponent(name)}`;
    onPress(forget, async () => {
      if (confirm(`Erase ${name} from every server?`)) await call("DELETE", path).then(list);
    });
    return element("li", {}, element("span", {}, name), hint(remaining ? `${remaining} to go` : "enrolled"), forget);
  }

  const list = guarded(async (isStale) => {
    const settings = await call("GET", gallery()).catch(unless(404));
    const page = settings ? await call("GET", `${gallery()}/subjects`) : { subjects: [] };
    if (isStale()) return;
    // A gallery keeps the choice that it was made with.
    Object.assign(byId("closed"), { disabled: Boolean(settings), checked: settings?.closed_set ?? byId("closed").checked });
    const note = page.next ? "…and more." : page.subjects.length ? "" : "Nobody yet.";
    byId("subjects").replaceChildren(...page.subjects.map(row), element("li", { className: "quiet" }, note));
  });

  async function match(path, accepted, rejected) {
    const found = await call("POST", path, body());
    if (found.decision === "insufficient") {
      return byId("verdict").replaceChildren(answer("Write a little more"), hint("A probe takes ten characters."));
    }
    const verdict = found.decision === "accept" ? answer(accepted(found), "good") : answer(rejected, "bad");
    conclude(verdict, cost(found.cost));
  }

  onPress(byId("enrol"), async () => {
    const [path, samples] = [`${subject()}/enrollments`, body()];
    await call("PUT", gallery(), { modality: "handwriting", closed_set: byId("closed").checked }).catch(unless(409));
    const { subject: name, remaining, cost: spent } = await call("POST", path, samples);
    conclude(remaining ? answer(`${remaining} more characters for ${name}`) : answer(`${name} is enrolled`, "good"), cost(spent));
    await list();
  });
  onPress(byId("identify"), () => {
    const lead = byId("closed").checked ? "The nearest is" : "This is";
    return match(`${gallery()}/identify`, (found) => `${lead} ${found.subject}`, "Nobody here wrote this");
  });
  onPress(byId("verify"), () => {
    const name = byId("subject").value.trim();
    return match(`${subject()}/verify`, () => `Accepted as ${name}`, `Not accepted as ${name}`);
  });
  byId("next-line").addEventListener("click", () => {
    keep([...lines, pad.sample].filter(Boolean));
    pad.clear();
  });
  byId("clear").addEventListener("click", () => keep([]));
  byId("gallery").addEventListener("change", list);
  return { prompt: "Write anything: thirty characters to enrol, ten to be identified", show: list, hasLines: true };
}
