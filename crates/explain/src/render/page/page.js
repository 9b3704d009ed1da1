// Moving between steps. The address holds the whole position, so every step has a link.

const report = JSON.parse(byId("report").textContent);
const { stories } = report;
let shownStory;

/** What holds for any class at each stage. The steps say what happened to this one. */
const BACKGROUND = {
  statement:
    "A class statement declares nothing. It is code that runs, and its instructions work on a stack of values.",
  preparation:
    "Before the body can run, Python must know what will make the class, and where the body's names will go.",
  body: "The body is ordinary code that runs once. Each name that it binds goes into the namespace. There is no class yet.",
  metaclass:
    "A class is an instance of its metaclass, so it is made as any instance is: by a call, __new__ and __init__.",
  construction:
    "The name, the bases and the namespace become an object that can make instances and find their methods.",
  memory: "A class is an object like any other. It has a reference count, and the cycle collector watches it.",
  completion:
    "The class exists. Its attributes, its bases and its decorators each get a turn before it is bound to a name.",
  instance: "Calling a class is a call on its metaclass, which asks __new__ for an object and lets __init__ fill it.",
};

const link = (story, step) => `#class=${story + 1}&step=${step + 1}`;
const sentence = (step) => step.text.map((span, at) => (at % 2 ? html("code", {}, span) : span));
const startsStage = (steps, index) => steps[index].stage !== steps[index - 1]?.stage;
const leftOut = (count, one, many) =>
  count > 0 && `${count} more ${count === 1 ? `${one} is` : `${many} are`} left out.`;

function position() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const read = (name, items) => Math.max(0, Math.min(items.length, parseInt(wanted.get(name)) || 1) - 1);
  const story = read("class", stories);
  return [story, read("step", stories[story].steps)];
}

/** The link to the nearest step, or start of a stage, in a direction. It goes on into the next class. */
function neighbour(direction, byStage) {
  const [story, from] = position();
  const { steps } = stories[story];
  let index = from + direction;
  while (byStage && steps[index] && !startsStage(steps, index)) index += direction;
  if (steps[index]) return link(story, index);
  const other = stories[story + direction];
  return other && link(story + direction, direction > 0 ? 0 : other.steps.length - 1);
}

function showStory(number) {
  const { name, file, line, steps, steps_left_out } = stories[number];
  document.title = `class ${name} · Keelback explains`;
  byId("classes").selectedIndex = number;
  byId("place").title = file;
  put(byId("place"), file.split("/").at(-1), line && `, line ${line}`);
  const entry = (step, index) => [
    startsStage(steps, index) && html("h2", {}, step.title),
    html(
      "a",
      { href: link(number, index), class: step.kind },
      html("b", {}, `${index + 1}`),
      html("span", {}, sentence(step)),
    ),
  ];
  const omissions = [leftOut(steps_left_out, "step", "steps"), leftOut(report.classes_left_out, "class", "classes")];
  put(byId("steps"), steps.map(entry), present(omissions).map(note));
  const tick = (step, index) =>
    html("a", {
      href: link(number, index),
      title: step.title,
      tabindex: -1,
      class: classes({ first: startsStage(steps, index) }),
    });
  put(byId("progress"), steps.map(tick));
}

/** Fills a scrolling box, and brings what is highlighted in it into sight. */
function showIn(selector, content) {
  const box = document.querySelector(selector);
  const { scrollTop, scrollLeft } = box;
  put(box, content);
  box.scrollTo(scrollLeft, scrollTop);
  reveal(box, box.querySelector(".current"));
}

function showPanels(number, index) {
  const story = stories[number];
  const step = story.steps[index];
  const linkTo = (test) => {
    const found = story.steps.findIndex(test);
    return found < 0 ? undefined : link(number, found);
  };
  const [detail, cursor] = [drawDetail(story, index), cursorAt(story, index)];
  const listing = story.listings[cursor?.listing ?? 0];
  byId("detail").hidden = !detail;
  byId("bytecode").hidden = Boolean(detail) || !listing;
  // A narrow screen shows the panel where the step happens first.
  const lead = detail ? "detail" : step.changes ? "names" : step.at ? "bytecode" : step.nodes ? "diagram" : "source";
  for (const panel of byId("panels").children) panel.classList.toggle("lead", panel.id === lead);

  put(byId("detail").firstElementChild, DETAIL_TITLES[step.kind] ?? "Details");
  put(byId("bytecode").firstElementChild, `Bytecode of ${listing?.title}`);
  showIn("#detail .content", detail);
  showIn("#source .content", drawSource(story, index, linkTo));
  showIn("#instructions", listing && drawInstructions(story, cursor, linkTo));
  showIn("#stack .content", drawStack(cursor));
  showIn("#names .content", drawNames(story, index));
  showIn("#diagram .content", story.diagram.length ? drawDiagram(story, index) : note("No class came of this."));
}

function show() {
  const [number, index] = position();
  const { steps } = stories[number];
  if (shownStory !== number) showStory((shownStory = number));
  showStepList(false);
  if (!steps.length) return showNothing("Nothing was recorded of this class.");
  document.body.classList.remove("empty");
  byId("telling").className = steps[index].kind;
  put(byId("stage"), steps[index].title);
  put(byId("sentence"), sentence(steps[index]));
  put(byId("background"), BACKGROUND[steps[index].stage]);
  put(byId("count"), `${index + 1} of ${steps.length}`);
  for (const [id, direction] of [
    ["previous", -1],
    ["next", 1],
  ]) {
    const href = neighbour(direction);
    if (href) byId(id).href = href;
    else byId(id).removeAttribute("href");
  }
  [...byId("progress").children].forEach((tick, at) => tick.classList.toggle("done", at <= index));
  byId("steps")
    .querySelectorAll("a")
    .forEach((entry, at) => (entry.ariaCurrent = at === index ? "step" : null));
  reveal(byId("steps"), byId("steps").querySelector("[aria-current]"));
  showPanels(number, index);
}

function showNothing(reason) {
  document.body.classList.add("empty");
  put(byId("sentence"), reason);
}

function showStepList(isOpen) {
  document.body.classList.toggle("listing-steps", isOpen);
  byId("show-steps").ariaExpanded = isOpen;
  if (isOpen) reveal(byId("steps"), byId("steps").querySelector("[aria-current]"));
}

function pressKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const [story] = position();
  const targets = {
    ArrowLeft: neighbour(-1, event.shiftKey),
    ArrowRight: neighbour(1, event.shiftKey),
    Home: link(story, 0),
    End: link(story, stories[story].steps.length - 1),
  };
  if (!(event.key in targets)) return;
  event.preventDefault();
  // Replacing keeps a walk by keys out of the browser's history.
  if (targets[event.key]) location.replace(targets[event.key]);
}

byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
});

if (stories.length) {
  const option = ({ name, failure }) => html("option", {}, `class ${name}`, failure && " (fails)");
  put(byId("classes"), stories.map(option));
  byId("classes").addEventListener("change", (event) => (location.hash = link(event.target.selectedIndex, 0)));
  byId("show-steps").addEventListener("click", () => showStepList(byId("show-steps").ariaExpanded !== "true"));
  byId("steps").addEventListener("click", () => showStepList(false));
  addEventListener("keydown", pressKey);
  addEventListener("hashchange", show);
  show();
} else {
  byId("classes").hidden = true;
  showNothing(`${report.program} made no class to explain. --class PATTERN picks classes by name, in any module.`);
}
