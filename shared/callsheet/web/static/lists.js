// Grouping, adding up, sorting and merging lists.

export function tally(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

export const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);
export const byId = (key) => (a, b) => (a[key] > b[key]) - (a[key] < b[key]);

/** A booking that awaits a replacement is shown whole, to mark what is missing. */
export const withLost = ({ bookings, lost }) =>
  [...bookings.filter(({ serial }) => !lost.some((each) => each.serial === serial)), ...lost];
