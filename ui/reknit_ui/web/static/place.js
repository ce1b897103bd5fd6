// The recording, step, tab, profile and filter live in the address, so a link or a reload keeps them.

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function linkTo(fields) {
  const kept = Object.entries(fields).filter(([, value]) => value || value === 0);
  return `#${new URLSearchParams(kept)}`;
}

/** Changes the address without adding to the history. */
export function remember(changes) {
  history.replaceState(null, "", linkTo({ ...place(), ...changes }));
}
