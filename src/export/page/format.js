"use strict";
// Numbers as sdt prints them, and elements that hold traced text only as text.

/** @typedef {Node | string} Child */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const fieldById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {number} number */
const count = (number) => number.toLocaleString("en-US");

/**
 * Such as "1 call" or "2 calls".
 * @param {number} number
 * @param {string} noun
 */
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} part @param {number} whole */
const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;

/** @param {number} number @param {number} least @param {number} most */
const clamp = (number, least, most) => Math.max(Math.min(number, most), least);

/** @param {number | undefined} ns */
function duration(ns) {
  if (ns === undefined) return "-";
  let unit = 0;
  for (; ns >= 999.5 && unit < 3; unit++) ns /= 1000;
  const decimals = !unit || ns >= 99.95 ? 0 : ns >= 9.995 ? 1 : 2;
  return `${ns.toFixed(decimals)} ${["ns", "µs", "ms", "s"][unit]}`;
}

/**
 * Seconds, with the digits that tell apart two times `step` nanoseconds from each other.
 * @param {number} ns
 */
function seconds(ns, step = 1000) {
  return `${(ns / 1e9).toFixed(clamp(9 - Math.floor(Math.log10(step)), 0, 9))} s`;
}

/**
 * Such as "2026-03-01 14:05:09.250 UTC".
 * @param {number} microseconds since 1970
 */
function dateAndTime(microseconds) {
  return new Date(microseconds / 1000).toISOString().replace(/T(.*)Z/, " $1 UTC");
}

/**
 * A string among the children becomes a text node, never markup.
 * @param {string} tag @param {object} properties @param {Child[]} children
 * @returns {HTMLElement}
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} className @param {Child[]} children */
const div = (className, ...children) => element("div", { className }, ...children);

/** @param {string} className @param {() => void} onclick @param {Child[]} children */
const button = (className, onclick, ...children) => element("button", { className, onclick }, ...children);

/** @param {HTMLElement} made @param {Partial<CSSStyleDeclaration>} style */
function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

/** @param {string} background */
const swatch = (background) => styled(element("span", { className: "swatch" }), { background });

/**
 * A bar of coloured pieces.
 * @param {[string, number][]} pieces each a colour and an amount
 * @param {number} whole
 */
function meter(pieces, whole) {
  return div(
    "meter",
    ...pieces.map(([background, amount]) =>
      styled(div(""), { background, width: `${whole ? (100 * amount) / whole : 0}%` }),
    ),
  );
}

/**
 * Splits arguments as sdt prints them, such as `id=1 text="a b" -> rows=2`. A quoted text loses its
 * quotes and the escapes of line ends, tabs, quotes and backslashes, so that it can be pasted.
 * @param {string} line
 */
function splitArguments(line) {
  const argument = /(-> )?([^\s="]+)=(?:"((?:[^"\\]|\\.)*)")?(.*?)(?= (?:-> )?[^\s="]+=|$)/g;
  /** @type {Record<string, string>} */
  const escapes = { n: "\n", t: "\t", r: "\r", '"': '"', "\\": "\\" };
  let ofEnd = false;
  return [...line.matchAll(argument)].map(([, arrow, name, text, rest]) => {
    ofEnd = ofEnd || Boolean(arrow);
    const isText = text !== undefined;
    const value = isText ? text.replace(/\\(.)/g, (whole, letter) => escapes[letter] || whole) : rest;
    return { name, value, isText, ofEnd, isCut: isText && rest === "..." };
  });
}
