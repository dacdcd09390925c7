// Keeping what is shown equal to what the server has.

import { get } from "./api.js";
import { useEffect, useLayoutEffect, useRef, useState } from "./vendor/preact-hooks.js";

const PULSE_MILLISECONDS = 1500;
const changes = new EventTarget();

/** Have everything on the page fetched again. */
export const refresh = () => changes.dispatchEvent(new Event("records"));

/** Ask the server for its pulse, for as long as the page is looked at, and announce each part of it that changes. */
export async function followChanges() {
  for (let last = {}; ; await new Promise((resume) => setTimeout(resume, PULSE_MILLISECONDS))) {
    if (document.hidden) continue;
    const pulse = await get("/inspector/pulse").catch(() => ({ records: "unreachable" }));
    for (const part in pulse) if (pulse[part] !== last[part]) changes.dispatchEvent(new Event(part));
    changes.dispatchEvent(new Event("beat"));
    last = pulse;
  }
}

/**
 * The `data` or `error` of `load`, which runs again when `key` changes, and when one of the `follows` is announced.
 * One call runs at a time, and those wanted meanwhile become one, so fast typing queues up no work.
 * While it is `busy` with a new key, the old key's data stays.
 */
export function useLoaded(load, key = "", follows = ["records"]) {
  const [state, setState] = useState({});
  const job = Object.assign(useRef({}).current, { load, key });
  async function run() {
    job.wanted = true;
    if (job.running) return;
    for (job.running = true; job.wanted;) {
      const { load, key } = Object.assign(job, { wanted: false });
      await load().then(
        (data) => setState({ key, data }),
        (error) => setState((old) => ({ key, error, data: old.key === key ? old.data : undefined })),
      );
    }
    job.running = false;
  }
  useLayoutEffect(() => void run(), [key]);
  useLayoutEffect(() => {
    for (const name of follows) changes.addEventListener(name, run);
    return () => follows.forEach((name) => changes.removeEventListener(name, run));
  }, [String(follows)]);
  return { ...state, busy: state.key !== key };
}

export const useFetched = (path, values = {}, follows = undefined) =>
  useLoaded(() => get(path, values), JSON.stringify([path, values]), follows);

/** Draw again on each such event of the window. Returns the last one. */
export function useEvent(name) {
  const [event, setEvent] = useState();
  useLayoutEffect(() => {
    addEventListener(name, setEvent);
    return () => removeEventListener(name, setEvent);
  }, [name]);
  return event;
}

/** Draw again every minute, for ages. */
export function useClock() {
  const [, setTime] = useState();
  useEffect(() => {
    const timer = setInterval(() => setTime(Date.now()), 60_000);
    return () => clearInterval(timer);
  }, []);
}
