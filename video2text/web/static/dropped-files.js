// List the files of a drop or a file input as `{ file, name }`, where `name` is the relative path.

const isHidden = (path) => path.split("/").some((name) => name.startsWith("."));

export const listSelectedFiles = (files) =>
  [...files]
    .filter((file) => !isHidden(file.webkitRelativePath))
    .map((file) => ({ file, name: file.webkitRelativePath || file.name }));

// An entry that cannot be read has an `error` in place of a `file`.
export async function listDroppedFiles(dataTransfer) {
  // The items are invalid after the event handler's first await.
  const items = [...dataTransfer.items]
    .filter(({ kind }) => kind === "file")
    .map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const lists = items.map(({ entry, file }) => (entry?.isDirectory ? listEntry(entry) : [{ file, name: file.name }]));
  return (await Promise.all(lists)).flat();
}

async function listEntry(entry) {
  const name = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return [{ file: await new Promise((resolve, reject) => entry.file(resolve, reject)), name }];
    const children = (await readDirectory(entry)).filter((child) => !isHidden(child.name));
    return (await Promise.all(children.map(listEntry))).flat();
  } catch (error) {
    return [{ name, error: `${name} cannot be read: ${error.message}` }];
  }
}

// Each call of `readEntries` returns only one batch.
async function readDirectory(entry) {
  const reader = entry.createReader();
  const children = [];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
    children.push(...batch);
  }
  return children;
}
