// The tab keeps every version of the edit, across reloads and recordings. Null stands for the recording's own policy.

const FRESH = { past: [], text: null, undone: [], isTyping: false };

const readEdits = () => JSON.parse(sessionStorage.getItem("versions")) ?? FRESH;
const writeEdits = (edits) => sessionStorage.setItem("versions", JSON.stringify(edits));

/** What was undone is not dropped, as editors drop it: it goes back into the past. */
function addVersion(replacement, isTyping) {
  const { past, text, undone } = readEdits();
  if (replacement !== text) writeEdits({ past: [...past, ...undone, text], text: replacement, undone: [], isTyping });
}

export const keptEdits = {
  current: () => readEdits().text,
  canUndo: () => readEdits().past.length > 0,
  canRedo: () => readEdits().undone.length > 0,
  replace: (text) => addVersion(text, false),
  /** What the server needs to find the rules that it drafted again. */
  drafts: () => JSON.parse(sessionStorage.getItem("drafts")) ?? {},
  keepDrafts: (drafts) => sessionStorage.setItem("drafts", JSON.stringify(drafts)),

  /** All that is typed between two other changes makes one version. */
  type(text) {
    if (readEdits().isTyping) writeEdits({ ...readEdits(), text });
    else addVersion(text, true);
  },

  undo() {
    const { past, text, undone } = readEdits();
    if (past.length) writeEdits({ past: past.slice(0, -1), text: past.at(-1), undone: [text, ...undone] });
  },

  redo() {
    const { past, text, undone: [next, ...later] } = readEdits();
    if (next !== undefined) writeEdits({ past: [...past, text], text: next, undone: later });
  },
};
