// Numbers as the terminal shows them: see results/units.c.
/** @import { Unit } from "./types.js" */

const TIME_WORDS = ["ns", "µs", "ms", "s"];
const SIZE_WORDS = ["B", "KiB", "MiB", "GiB", "TiB"];

/** @param {number} value @param {number} step @param {string[]} words */
function scaled(value, step, words) {
  let word = 0;
  for (; word + 1 < words.length && Math.abs(value) >= 999.5; word++) value /= step;
  const decimals = word === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${words[word]}`;
}

/** Exactly, as --from and --to take it. @param {number} ns */
export function moment(ns) {
  const fraction = String(Math.floor(ns % 1e9)).padStart(9, "0");
  return `${`${Math.floor(ns / 1e9)}.${fraction}`.replace(/\.?0*$/, "")}s`;
}

/** @param {Unit} unit @param {number} value */
export function format(unit, value) {
  if (unit === "ns") return scaled(value, 1000, TIME_WORDS);
  if (unit === "time") return `${(value / 1e9).toFixed(6)} s`;
  if (unit === "bytes") return scaled(value, 1024, SIZE_WORDS);
  if (unit === "rate") return `${scaled(value, 1024, SIZE_WORDS)}/s`;
  if (unit === "share") return `${(100 * value).toFixed(1)}%`;
  return unit === "ratio" ? value.toFixed(2) : Math.round(value).toLocaleString("en-US");
}

/** Round moments, for at most `most` steps. @param {number} from @param {number} to @param {number} most */
export function timeTicks(from, to, most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10((to - from) / most)));
  const step = power * ([1, 2, 5].find((factor) => (to - from) / (power * factor) <= most) ?? 10);
  const word = Math.max(0, Math.min(3, Math.floor(Math.log10(to) / 3)));
  const decimals = Math.max(0, Math.ceil(3 * word - Math.log10(step) - 1e-9));
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(0, Math.floor(to / step) - first + 1) }, (_, i) => {
    const time = (first + i) * step;
    return { time, text: `${(time / 1000 ** word).toFixed(decimals)} ${TIME_WORDS[word]}` };
  });
}
