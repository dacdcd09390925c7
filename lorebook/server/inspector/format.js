// Values as the page words them.

export const words = (name) => name.replaceAll("_", " ");

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;

export const shortId = (id) => (id.length === 36 ? id.slice(0, 8) : id);

/** On the reader's clock. Swedish writes dates as ISO does. */
export const minute = (time) => new Date(time).toLocaleString("sv").slice(0, 16);

/** The reader's calendar day. Midnight UTC exactly stands for a date alone, which is the same day everywhere. */
export const day = (time) => time && (/T00:00:00(Z|\+00:00)$/.test(time) ? time : minute(time)).slice(0, 10);

export function ago(time) {
  const minutes = Math.max(Math.floor((Date.now() - new Date(time)) / 60_000), 0);
  if (minutes < 60) return minutes ? `${minutes} min ago` : "just now";
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`;

/** Any JSON value on one line. */
export function plain(value) {
  if (Array.isArray(value)) return value.map(plain).join(", ");
  if (value?.constructor !== Object) return String(value ?? "none");
  return Object.entries(value)
    .map(([key, item]) => `${key}: ${plain(item)}`)
    .join("; ");
}
