// What the files of analyzer/report write into the page. Times are nanoseconds, and all texts are printable.

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string} about
 * @property {string} logs  the filters and the logs, as words of a command
 * @property {number} begin
 * @property {number} end
 * @property {boolean} reachesEnd  of the log
 * @property {number} clockStops  where elapsed time ends, which for GHC is before `end`
 * @property {number} processes
 * @property {string[]} problems
 * @property {boolean} hasScheduler  its events
 * @property {string[]} notes
 * @property {string[]} doubts  what the findings cannot cover
 * @property {Finding[]} findings
 * @property {Measure[]} measures
 * @property {Steps} [steps]  absent when one detail holds the whole run
 * @property {Lane[]} lanes
 * @property {number} threadCount
 * @property {Shares} [stopping]
 * @property {{pause: number[], sync: number[], idle: number[]}} [stalls]  of each: begin, end, the longest
 * @property {{time: number, name: string}[]} markers
 * @property {{begin: number, end: number, name: string}[]} spans
 * @property {Arrow[]} arrows
 * @property {Detail[]} details
 * @property {Section[]} sections
 * @property {Table[]} tables
 * @property {Chart[]} charts
 * @property {Flame} [flame]
 */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} sentence
 * @property {string} advice
 * @property {string[]} evidence
 * @property {string[]} threads  their names
 * @property {number} lost
 * @property {number} from
 * @property {number} to
 */

/**
 * A figure of `stats`, as the growth of a total, perhaps divided by another's.
 * @typedef {{key: string, label: string, unit: Unit, of: string, per?: string}} Measure
 */
/** @typedef {"count" | "ns" | "time" | "bytes" | "rate" | "ratio" | "share" | "text"} Unit */
/**
 * @typedef {object} Steps
 * @property {number} width
 * @property {Record<string, number[]>} growth
 * @property {number[]} longestPause  of those that end in a step
 * @property {number[]} longestSync
 * @property {number[]} cutPause  of those under way at its end, so far, plus 1
 * @property {number[]} cutSync
 */

/**
 * A key is "c" or "t", the process, a dot, and the capability or thread.
 * @typedef {{key: string, name: string, shares?: Shares, wakeups?: number, wakers?: Waker[]}} Lane
 */
/** @typedef {{key: string, name: string, count: number}} Waker */
/** @typedef {{width: number, fills: {fill: number, percents: number[]}[]}} Shares */
/** @typedef {{from: string, to: string, begin: number, end: number, text: string}} Arrow  between two keys */

/**
 * Every event of a window. detail.h says what the numbers of each list are.
 * @typedef {object} Detail
 * @property {number} from
 * @property {number} to
 * @property {string[]} texts
 * @property {{key: string, name: string}[]} places
 * @property {number[]} slices
 * @property {number[]} spans
 * @property {number[]} pauses
 * @property {number[]} wakeups
 * @property {number[]} markers
 * @property {number[]} events
 * @property {Record<string, number[]>} curves
 */

/** @typedef {[string, number?]} Cell  its text, and the number by which it sorts */
/** @typedef {{title: string, columns: {title: string, unit: Unit}[], rows: Cell[][], leftOut: number}} Table */
/** @typedef {{title: string, parts: ({label: string, text: string} | Table)[]}} Section */

/** @typedef {{label: string, unit: Unit, isLog: boolean, low: number, high: number, ticks: [number, string][]}} Scale */
/** @typedef {{name: string, mark: "area" | "bars" | "line" | "dots", ink: string, points: (number | null)[]}} Layer */
/** @typedef {{title: string, x: Scale, y: Scale, layers: Layer[]}} Chart */

/** @typedef {{total: number, isCut: boolean, frames: Frame[]}} Flame  depth first */
/** @typedef {{name: string, depth: number, total: number, self: number, calls?: number}} Frame */

export {};
