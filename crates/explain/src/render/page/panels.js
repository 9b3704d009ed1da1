// What each panel holds at a step. `linkTo(test)` gives the link to the first step that passes the test, if any.

const KEYWORDS =
  "and as assert async await break class continue def del elif else except finally for from global if import in is " +
  "lambda nonlocal not or pass raise return try while with yield None True False";
const TOKEN = new RegExp(
  String.raw`(#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|^\s*@[\w.]+|\b(?:${KEYWORDS.replaceAll(" ", "|")})\b)`,
);
const TOKEN_KINDS = { "#": "comment", '"': "string", "'": "string" };

const MAPPINGS = {
  instance: () => "The first instance's attributes",
  enclosing: () => "Bound by the statement",
  class_dict: (story) => `${story.name}.__dict__`,
  namespace: () => "The namespace",
};
const DETAIL_TITLES = {
  merge_round: "The C3 merge",
  mro: "Method resolution order",
  slots: "Slots",
  layout: "An instance in memory",
  instance_allocation: "An instance in memory",
};

function colourSource(text) {
  const colour = (token) => html("span", { class: TOKEN_KINDS[token[0]] ?? "keyword" }, token);
  return text.split(TOKEN).map((piece, at) => (at % 2 ? colour(piece) : piece));
}

function drawSource(story, index, linkTo) {
  if (!story.source.length) return note("The source cannot be read.");
  const row = ({ number, text }) => {
    const current = number === story.steps[index].line;
    const attributes = {
      class: classes({ row: true, current }),
      href: linkTo((step) => step.line === number),
      tabindex: -1,
    };
    return html("a", attributes, html("span", { class: "margin" }, `${number}`), colourSource(text));
  };
  return html("div", { class: "listing" }, story.source.map(row));
}

/** The instruction of the step. For a step inside the machinery, that is the statement's call that is under way. */
function cursorAt(story, index) {
  const step = story.steps[index];
  const before = story.steps.slice(0, index);
  if (step.at || before.some((earlier) => earlier.kind === "binding")) return step.at;
  const listing = step.stage === "body" ? 1 : 0;
  return before.findLast((earlier) => earlier.at?.listing === listing)?.at;
}

function drawInstructions(story, cursor, linkTo) {
  const listing = cursor?.listing ?? 0;
  const row = ({ line, opcode, arg, meaning }, at, all) => {
    const href = linkTo((step) => step.at?.listing === listing && step.at.instruction === at);
    return html(
      "a",
      { class: classes({ row: true, current: at === cursor?.instruction }), href, tabindex: -1 },
      html("span", { class: "margin" }, line > 0 && line !== all[at - 1]?.line && `${line}`),
      html("span", { class: "opcode" }, opcode),
      html("span", { class: "argument" }, `${arg ?? ""}`),
      meaning,
    );
  };
  return html("div", { class: "listing" }, story.listings[listing].instructions.map(row));
}

function drawStack(cursor) {
  const entries = cursor?.stack.map((value) => html("li", {}, value)).reverse();
  return entries?.length ? html("ol", {}, entries) : note(cursor ? "empty" : "The statement is over.");
}

/** Each mapping as it stands after the step, with the names that the step changed. */
function replay(story, index) {
  const mappings = {};
  story.steps.slice(0, index + 1).forEach((step, at) => {
    if (step.kind === "prepare") mappings.namespace ??= new Map();
    for (const { mapping, name, value } of step.changes ?? []) {
      const entries = (mappings[mapping] ??= new Map());
      const isCopy = step.kind === "class_dict" && mappings.namespace?.get(name)?.value === value;
      const before = entries.get(name)?.value;
      if (value === null && at < index) entries.delete(name);
      else entries.set(name, { value, before, current: at === index && !isCopy });
    }
  });
  return mappings;
}

function drawNames(story, index) {
  const mappings = replay(story, index);
  const row = ([name, { value, before, current }]) =>
    html(
      "tr",
      { class: classes({ current, removed: value === null }) },
      html("th", {}, name),
      html("td", {}, current && before && before !== value && [html("del", {}, before), " "], value),
    );
  const table = ([mapping, title]) =>
    mappings[mapping] &&
    html(
      "div",
      {},
      html("h3", {}, title(story)),
      mappings[mapping].size ? html("table", {}, [...mappings[mapping]].map(row)) : note("empty"),
    );
  return Object.keys(mappings).length ? Object.entries(MAPPINGS).map(table) : note("There is no namespace yet.");
}

const chip = (name, flags) => html("span", { class: classes({ chip: true, ...flags }) }, name);
const namesOf = (story, step) => (step.nodes ?? []).map((node) => story.diagram[node].name);

function drawMerge(story, index) {
  const [taken] = namesOf(story, story.steps[index]);
  const lists = story.steps[index].table.rows.map(([title, names]) => [title, names ? names.split(", ") : []]);
  const heads = lists.map(([, names]) => names[0]);
  const blocked = heads.slice(0, taken ? heads.indexOf(taken) : undefined);
  const mark = (name, at) => chip(name, { head: at === 0, current: name === taken, blocked: blocked.includes(name) });
  const row = (title, chips) => html("tr", {}, html("th", {}, title), html("td", {}, chips));
  const earlier = story.steps.slice(0, index).filter((step) => step.kind === "merge_round");
  const order = [story.name, ...earlier.flatMap((step) => namesOf(story, step))].map((name) => chip(name));
  return html(
    "table",
    { class: "merge" },
    lists.map(([title, names]) => row(title, names.map(mark))),
    html("tfoot", {}, row("the order so far", [order, taken && chip(taken, { current: true })])),
  );
}

function drawTable({ columns, rows }, isCurrent) {
  const row = (cells) =>
    html(
      "tr",
      { class: classes({ current: isCurrent(cells) }) },
      cells.map((cell) => html("td", {}, cell)),
    );
  const sorted = [...rows].sort((one, other) => isCurrent(other) - isCurrent(one));
  return html(
    "table",
    {},
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        columns.map((title) => html("th", {}, title)),
      ),
    ),
    sorted.map(row),
  );
}

function drawLayout({ rows }) {
  let offset = 0;
  const part = ([title, bytes]) => {
    const start = offset;
    offset += Number(bytes);
    return html(
      "li",
      {},
      html("span", { class: "margin" }, `+${start}`),
      html("span", {}, title, html("b", {}, `${bytes} bytes`)),
    );
  };
  return [html("ol", { class: "layout" }, rows.map(part)), note(`${offset} bytes in all`)];
}

/** What takes the bytecode's place at a step that has more to show than a sentence. */
function drawDetail(story, index) {
  const step = story.steps[index];
  if (step.kind === "mro")
    return html(
      "p",
      { class: "order" },
      namesOf(story, step).map((name, at) => [at > 0 && " → ", chip(name)]),
    );
  if (!step.table) return undefined;
  if (step.kind === "merge_round") return drawMerge(story, index);
  if (step.table.columns.at(-1) === "bytes") return drawLayout(step.table);
  return drawTable(step.table, (cells) => step.kind === "slots" && cells.at(-1) === story.name);
}
