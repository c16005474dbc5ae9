"use strict";
// Numbers as sdt prints them, and elements that hold traced text only as text.

/** @typedef {Node | string} Child */

const MORE_ITEMS = 100;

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

/** @param {number | null | undefined} ns */
function duration(ns) {
  if (ns === undefined || ns === null) return "-";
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

/** @param {string} className @param {Child[]} children */
const span = (className, ...children) => element("span", { className }, ...children);

/** @param {string} className @param {(event: MouseEvent) => void} onclick @param {Child[]} children */
const button = (className, onclick, ...children) => element("button", { className, onclick }, ...children);

/** @param {HTMLElement} made @param {Partial<CSSStyleDeclaration>} style */
function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

/**
 * Shows the first items in an element, and gives the line under them, with a button for more.
 * @template Item
 * @param {HTMLElement} parent @param {Item[]} items @param {(item: Item) => Child} show @param {number} first
 * @param {number} leftOut how many more the exporter had
 */
function fillInSteps(parent, items, show, first, leftOut = 0) {
  const more = div("more quiet");
  let shown = 0;
  const add = (/** @type {number} */ number) => {
    parent.append(...items.slice(shown, (shown += number)).map(show));
    if (shown < items.length) {
      const text = `and ${count(items.length - shown + leftOut)} more`;
      more.replaceChildren(button("plain link", () => add(MORE_ITEMS), text));
    } else {
      more.replaceChildren(leftOut > 0 ? `${count(leftOut)} more are not listed; search finds their calls.` : "");
    }
  };
  add(first);
  return more;
}

/**
 * Puts a text on the clipboard, and says so on the button.
 * @param {string} label @param {() => string} text
 */
function copyButton(label, text, className = "plain link copy") {
  const made = button(
    className,
    () => {
      // navigator.clipboard is missing from a page that is served over plain HTTP.
      document.oncopy = (event) => {
        /** @type {DataTransfer} */ (event.clipboardData).setData("text/plain", text());
        event.preventDefault();
      };
      made.textContent = document.execCommand("copy") ? "copied" : "the browser refuses";
      document.oncopy = null;
    },
    label,
  );
  return made;
}

/** @param {string} text or "" for none */
const badge = (text) => text && span("badge", text);

/** @param {string} background */
const swatch = (background) => styled(span("swatch"), { background });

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
