import { decodeGraph, sumUp } from "./data.js";

const stored = JSON.parse(document.getElementById("pyrite-profile").textContent);
const canvas = document.getElementById("flame");
const search = document.getElementById("search");
const graph = decodeGraph(stored.graphs[0]);
const total = sumUp(graph.parent, stored.total ? graph.own.weight : graph.own.count);
let zoom = 0;
let boxes = [];

function draw() {
  const scale = (canvas.width = document.body.clientWidth) / total[zoom];
  boxes = [[zoom, 0, 0]];
  for (const [node, left, row] of boxes) {
    for (let child = node + 1, x = left; child < graph.end[node]; x += total[child] * scale, child = graph.end[child]) {
      if (total[child] * scale > 0.5) boxes.push([child, x, row + 1]);
    }
  }
  canvas.height = (boxes.at(-1)[2] + 1) * 16;
  const pen = canvas.getContext("2d");
  for (const [node, x, row] of boxes) {
    const name = graph.names[graph.frame[node]];
    pen.fillStyle = search.value && new RegExp(search.value).test(name) ? "violet" : "lightgreen";
    pen.fillRect(x, row * 16, total[node] * scale - 0.5, 15);
    pen.fillStyle = "black";
    pen.fillText(name.slice(0, (total[node] * scale) / 6), x + 2, row * 16 + 11);
  }
}

canvas.onclick = (event) => {
  const box = boxes.findLast(([, x, row]) => row === event.offsetY >> 4 && x <= event.offsetX);
  zoom = box && box[0] !== zoom ? box[0] : 0;
  draw();
};
search.oninput = draw;
draw();
