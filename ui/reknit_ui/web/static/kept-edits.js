// The tab keeps the edit across reloads and recordings. What the user typed is set aside, never dropped.

const FRESH = { text: null, isTyped: false, setAside: [] };

const readEdits = () => JSON.parse(sessionStorage.getItem("edits")) ?? FRESH;
const writeEdits = (changes) => sessionStorage.setItem("edits", JSON.stringify({ ...readEdits(), ...changes }));

export const keptEdits = {
  /** Null until something is typed or drafted. */
  current: () => readEdits().text,
  canRestore: () => readEdits().setAside.length > 0,
  type: (text) => writeEdits({ text, isTyped: true }),

  replace(replacement) {
    const { text, isTyped, setAside } = readEdits();
    writeEdits({ text: replacement, isTyped: false, setAside: isTyped ? [text, ...setAside] : setAside });
  },

  /** Brings back the latest. The one that it displaces goes last, so that each comes round in turn. */
  restore() {
    const { text, isTyped, setAside: [latest, ...others] } = readEdits();
    writeEdits({ text: latest, isTyped: true, setAside: isTyped ? [...others, text] : others });
  },
};
