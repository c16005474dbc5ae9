"use strict";
// Numbers as sdt prints them, and elements that hold traced text only as text.

const PALETTE = ["#7fa8ee", "#f2b265", "#7cc9a0", "#c9a0e8", "#ee9a9a", "#72c8d8", "#cfc86c", "#b0b8c6"];

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en-US");

function duration(ns) {
  if (ns === null) return "-";
  let unit = 0;
  for (; ns >= 999.5 && unit < 3; unit++) ns /= 1000;
  const decimals = !unit || ns >= 99.95 ? 0 : ns >= 9.995 ? 1 : 2;
  return `${ns.toFixed(decimals)} ${["ns", "µs", "ms", "s"][unit]}`;
}

// Seconds, with the digits that tell apart two times `step` nanoseconds from each other.
function seconds(ns, step = 1000) {
  return `${(ns / 1e9).toFixed(Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(step)))))} s`;
}

// A string among the children becomes a text node, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = colour;
  return made;
}

