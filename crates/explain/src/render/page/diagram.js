// The diagram of instance-of and subclass-of.
//
// Classes stand on the left and metaclasses on the right, each below its bases. Subclass arrows curve upwards.
// Instance arrows join one upright track for each metaclass, so that they cross no box.

const BOX_HEIGHT = 30;
const ROW_HEIGHT = 58;
const BOX_GAP = 28;
const TRACK_GAP = 14;
const LONGEST_LABEL = 26;
const LABEL_FONT = "600 13px ui-monospace, Menlo, Consolas, monospace";

function labelOf(name) {
  const characters = [...name];
  return characters.length > LONGEST_LABEL ? characters.slice(0, LONGEST_LABEL - 1).join("") + "…" : name;
}

/** A box for each node, with its row, its side, and the boxes that its arrows point to. */
function makeBoxes(nodes) {
  const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: LABEL_FONT });
  const boxes = nodes.map((node, index) => {
    const label = labelOf(node.name);
    return { node, index, label, width: Math.max(56, ruler.measureText(label).width + 24) };
  });
  const settle = (box) => {
    if (box.parents) return box;
    const isInstance = box.node.role === "instance";
    box.type = boxes[box.node.instance_of];
    box.parents = isInstance ? [box.type] : box.node.bases.map((index) => boxes[index]);
    box.parents.forEach(settle);
    box.row = Math.max(-1, ...box.parents.map((parent) => parent.row)) + 1;
    box.isMeta = box.node.role === "metaclass" || box.parents.some((parent) => parent.isMeta);
    return box;
  };
  return boxes.map(settle);
}

/** Deals one side's boxes into rows, bases in their order. An arrow gets a place in each row that it passes. */
function dealRows(boxes) {
  const rows = [];
  const visit = (box) => {
    if (box.routes) return;
    (rows[box.row] ??= []).push(box);
    box.routes = box.parents.map((parent) => {
      if (parent.isMeta !== box.isMeta) return [parent];
      const route = [];
      for (let row = box.row - 1; row > parent.row; row--) {
        route.push({ row, width: 0 });
        (rows[row] ??= []).push(route.at(-1));
      }
      visit(parent);
      return [...route, parent];
    });
  };
  [...boxes].sort((one, other) => other.row - one.row).forEach(visit);
  return rows;
}

/** Centres each row in a column that starts at `left`, and gives the column's right edge. */
function placeRows(rows, left) {
  const widthOf = (row) => row.reduce((sum, box) => sum + box.width + BOX_GAP, -BOX_GAP);
  const widest = rows.reduce((most, row) => Math.max(most, widthOf(row)), 0);
  rows.forEach((row) => {
    let edge = left + (widest - widthOf(row)) / 2;
    const solid = row.filter((box) => box.node);
    for (const box of row) {
      Object.assign(box, { x: edge + box.width / 2, y: box.row * ROW_HEIGHT + BOX_HEIGHT / 2 + 8 });
      box.isOpen = { left: box === solid[0], right: box === solid.at(-1) };
      edge += box.width + BOX_GAP;
    }
  });
  return left + widest;
}

/** The way from a box to the track at `x`: straight from its side, or else under its neighbours. */
function wayToTrack(box, x, drop) {
  const side = Math.sign(x - box.x);
  if (box.isOpen[side > 0 ? "right" : "left"]) {
    return [
      [box.x + (side * box.width) / 2, box.y + drop],
      [x, box.y + drop],
    ];
  }
  const [door, bottom] = [box.x + side * (box.width / 2 - 10), box.y + BOX_HEIGHT / 2];
  return [
    [door, bottom],
    [door, bottom + 6 + Math.abs(drop)],
    [x, bottom + 6 + Math.abs(drop)],
  ];
}

function roundedPath(points) {
  const towards = ([x, y], [toX, toY]) => {
    const share = Math.min(0.5, 7 / Math.hypot(toX - x, toY - y));
    return [x + (toX - x) * share, y + (toY - y) * share];
  };
  const corner = (point, at) => `L${towards(point, points[at])}Q${point} ${towards(point, points[at + 2])}`;
  return `M${points[0]}${points.slice(1, -1).map(corner).join("")}L${points.at(-1)}`;
}

function upwardPath(box, route) {
  const lean = (from, to) => from.x + Math.max(-from.width / 4, Math.min(from.width / 4, (to.x - from.x) / 4));
  const [parent, half] = [route.at(-1), BOX_HEIGHT / 2];
  let [x, y] = [lean(box, route[0]), box.y - half];
  let path = `M${x},${y}`;
  if (parent.isMeta !== box.isMeta && parent.isOpen.right) {
    return roundedPath([
      [box.x, y],
      [box.x, parent.y - 7],
      [parent.x + parent.width / 2, parent.y - 7],
    ]);
  }
  route.forEach((stop, at) => {
    const [toX, toY] = [lean(stop, route[at - 1] ?? box), stop.y + half];
    path += `C${x},${y - 14} ${toX},${toY + 22} ${toX},${toY + 6}V${stop === parent ? toY : stop.y - half}`;
    [x, y] = [toX, stop.y - half];
  });
  return path;
}

/** Places the boxes, and routes the arrows. It depends on no step, so nothing moves between steps. */
function layOut(nodes) {
  const boxes = makeBoxes(nodes);
  const [plain, metas] = [false, true].map((isMeta) => boxes.filter((box) => box.isMeta === isMeta));
  const typesOf = (side) => [...new Set(side.filter((box) => box.node.role !== "instance").map((box) => box.type))];
  const [inner, outer] = [typesOf(plain), typesOf(metas)];
  const middle = placeRows(dealRows(plain), 8) + 30;
  const right = placeRows(dealRows(metas), middle + inner.length * TRACK_GAP + 26) + 24;
  const arrows = boxes.flatMap((box) => {
    const kind = box.node.role === "instance" ? "instance-of" : "subclass-of";
    const upward = box.routes.map((route) => ({ kind, from: box, to: route.at(-1), path: upwardPath(box, route) }));
    if (kind === "instance-of") return upward;
    const track = (box.isMeta ? outer : inner).indexOf(box.type);
    const x = (box.isMeta ? right : middle) + track * TRACK_GAP;
    // The ways to neighbouring tracks run at different heights, so that they do not seem to join.
    const drop = 2 + (track % 3) * 5;
    // Drawn from the head, so that the dashes of arrows that share a track coincide.
    const points = [...wayToTrack(box.type, x, box.isMeta ? -8 : drop), ...wayToTrack(box, x, drop).reverse()];
    return [...upward, { kind: "instance-of", from: box, to: box.type, path: roundedPath(points), head: "start" }];
  });
  const height = Math.max(...boxes.map((box) => box.y)) + BOX_HEIGHT;
  return { boxes, arrows, width: right + outer.length * TRACK_GAP, height };
}

function arrowHead(kind) {
  const shape = { viewBox: "0 0 10 10", markerWidth: 9, markerHeight: 9, markerUnits: "userSpaceOnUse" };
  const tip = { refX: 9, refY: 5, orient: "auto-start-reverse" };
  return svg("marker", { id: kind, ...shape, ...tip }, svg("path", { d: "M0,1L10,5L0,9z" }));
}

function drawDiagram(story, index) {
  const { boxes, arrows, width, height } = (story.layout ??= layOut(story.diagram));
  const exists = (box) => box.node.since <= index;
  const isCurrent = (box) => story.steps[index].nodes?.includes(box.index);
  const drawArrow = ({ kind, from, to, path, head = "end" }) => {
    const current = isCurrent(from) && (isCurrent(to) || (index > 0 && from.node.since === index));
    const relation = kind === "instance-of" ? "an instance" : "a subclass";
    const attributes = { class: classes({ [kind]: true, current }), d: path, [`marker-${head}`]: `url(#${kind})` };
    return svg("path", attributes, svg("title", {}, `${from.node.name} is ${relation} of ${to.node.name}`));
  };
  const drawBox = (box) => {
    const { x, y, width, node } = box;
    const rx = node.role === "instance" ? BOX_HEIGHT / 2 : 6;
    return svg(
      "g",
      { class: classes({ [node.role]: true, current: isCurrent(box), unborn: !exists(box) }) },
      svg("title", {}, exists(box) ? node.name : `${node.name} does not exist yet`),
      exists(box) && arrows.filter((arrow) => arrow.from === box).map(drawArrow),
      svg("rect", { x: x - width / 2, y: y - BOX_HEIGHT / 2, width, height: BOX_HEIGHT, rx }),
      svg("text", { x, y }, box.label),
    );
  };
  // It scales to its panel, but not so far that the labels cannot be read.
  const limits = `min-width:${width * 0.65}px;min-height:${height * 0.65}px;max-height:${height * 1.25}px`;
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, style: `font:${LABEL_FONT};${limits}` },
    svg("defs", {}, ["instance-of", "subclass-of"].map(arrowHead)),
    boxes.map(drawBox),
  );
}
