// What the browser remembers. Where it refuses to store anything, the console works and merely forgets.

/** @param {string} name */
export const storageName = (name) => `wardroom.${name}`;

/** @param {() => Storage} storage */
function store(storage) {
  return {
    /** @param {string} name */
    get(name) {
      try {
        return storage().getItem(storageName(name));
      } catch {
        return null;
      }
    },
    /** @param {string} name @param {string | null} value */
    set(name, value) {
      try {
        if (value === null) storage().removeItem(storageName(name));
        else storage().setItem(storageName(name), value);
      } catch {
        // Storage is full or switched off.
      }
    },
  };
}

export const device = store(() => localStorage);
export const tab = store(() => sessionStorage);
