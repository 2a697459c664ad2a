// Numbers and times, as the pages write them.

const format = (options) => new Intl.NumberFormat("en", options).format;

export const count = format({ maximumFractionDigits: 0 });
export const compact = format({ notation: "compact", maximumFractionDigits: 1 });
export const score = format({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const share = format({ style: "percent", maximumSignificantDigits: 2 });
export const many = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const percentile = (level) => (level === 50 ? "Median" : `${level}${level === 1 ? "st" : "th"} percentile`);

/** A format with enough digits to tell these readings apart, be they 0.0031 or 101,325.4. */
export function readings(values) {
  const known = values.filter(Number.isFinite);
  const largest = Math.max(0, ...known.map(Math.abs));
  const spread = Math.max(...known) - Math.min(...known);
  const digits = spread > 0 ? Math.min(15, Math.max(3, Math.ceil(Math.log10(largest / spread)) + 2)) : 7;
  const notation = largest >= 1e15 || (largest > 0 && largest < 1e-5) ? "scientific" : "standard";
  return format({ maximumSignificantDigits: digits, notation });
}

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];
const relative = new Intl.RelativeTimeFormat("en");

export function fromNow(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? [];
  return unit ? relative.format(Math.round(seconds / size), unit) : "just now";
}

/** The local time, with the day unless it is today. */
export function clock(time, withSeconds = false) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  const second = withSeconds ? "2-digit" : undefined;
  return date.toLocaleString("en", { ...day, hour: "2-digit", minute: "2-digit", second, hourCycle: "h23" });
}
