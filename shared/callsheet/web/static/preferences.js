// The reader's time zone and theme. A change raises the event `preferences` on the window.

const chosen = new Map();

export function preference(name) {
  try {
    return chosen.get(name) ?? localStorage.getItem(`callsheet.${name}`);
  } catch {
    return null; // A browser may keep storage from a file that is opened from disk.
  }
}

export function prefer(name, value) {
  chosen.set(name, value);
  try {
    localStorage.setItem(`callsheet.${name}`, value);
  } catch {
    // The choice then lasts until the page is closed.
  }
  applyTheme();
  dispatchEvent(new Event("preferences"));
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function applyTheme() {
  document.documentElement.dataset.theme = preference("theme") ?? (systemIsDark.matches ? "dark" : "light");
}

export function toggleTheme() {
  prefer("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
}

systemIsDark.addEventListener("change", () => {
  applyTheme();
  dispatchEvent(new Event("preferences"));
});
