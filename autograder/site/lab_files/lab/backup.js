// One JSON file with all that the browser has stored for a learner:
// { "clean_window_work": 1, "files": [{ "path", "format", "content" }] }.
// A file's format and content are those of Jupyter's contents API.
import { textOf } from "../extensions/clean-window/static/saving.js";
import { MAP_PAGE, SITE } from "./page.js";

const VERSION = 1;
const MOST_MEGABYTES = 100;
const SCORE = /^\.clean-window\/progress\/[^/]+\.json$/;
const ANSWER = /^(my-answers\/.+-)(\d+)\.py$/;
const NOT_WORK = 'This is not a file from "Download all my work", or it is damaged.';

const isTooLarge = (blob) => blob.size > MOST_MEGABYTES * 1e6;

export async function pack(drive) {
  const files = [];
  await (await drive.storage).iterate(({ type, format, content }, path) => {
    if (type !== "directory" && path !== MAP_PAGE) files.push({ path, format, content });
  });
  const text = JSON.stringify({ clean_window_work: VERSION, files });
  const blob = new Blob([text], { type: "application/json" });
  if (isTooLarge(blob)) {
    throw new Error(`Your files take more than ${MOST_MEGABYTES} MB, which is too much to restore. \
Download the largest ones from the file list, and delete them there.`);
  }
  return blob;
}

// The whole file is checked before any of it is restored.
export async function unpack(blob) {
  const refuse = (reason) => new Error(`${reason} Nothing was changed.`);
  if (isTooLarge(blob)) throw refuse(`This file is larger than the limit of ${MOST_MEGABYTES} MB.`);
  const work = await new Response(blob).json().catch(() => null);
  if (work?.clean_window_work > VERSION) throw refuse("This file is from a newer course.");
  if (work?.clean_window_work !== VERSION || !Array.isArray(work.files)) throw refuse(NOT_WORK);
  if (!work.files.every(isSound)) throw refuse(NOT_WORK);
  return work.files;
}

function isSound(file) {
  try {
    const isInside = file.path.split("/").every((name) => !["", ".", ".."].includes(name));
    return isInside && typeof decoded(file) === "string";
  } catch {
    return false;
  }
}

// Gives the paths of the files that had to take another name. Nothing that the learner wrote in
// this browser is replaced, and restoring a file twice adds nothing.
export async function restore(drive, files) {
  const storage = await drive.storage;
  const renamed = [];
  for (const file of files) {
    for (let attempt = 0; ; attempt++) {
      const path = attempt ? otherName(file.path, attempt) : file.path;
      const here = await storage.getItem(path);
      if (here && holds(here, file)) break;
      if (here && !(await mayReplace(here))) continue;
      await write(drive, path, file);
      if (attempt && !ANSWER.test(path)) renamed.push(path);
      break;
    }
  }
  return renamed;
}

function otherName(path, attempt) {
  if (ANSWER.test(path)) return path.replace(ANSWER, (_, start, n) => `${start}${+n + attempt}.py`);
  return path.replace(/(\.[^./]+)?$/, ` (restored ${attempt})$1`);
}

function holds(here, file) {
  if (here.type === "directory") return false;
  return SCORE.test(file.path)
    ? scoreIn(here) >= scoreIn(file)
    : writingIn(here) === writingIn(file);
}

// A lower score, or one of the course's notebooks that was only run.
async function mayReplace(here) {
  if (SCORE.test(here.path)) return true;
  if (here.type !== "notebook") return false;
  const response = await fetch(new URL(`files/${encodeURI(here.path)}`, SITE)).catch(() => null);
  if (!response?.ok) return false;
  const published = { path: here.path, format: "text", content: await response.text() };
  return writingIn(here) === writingIn(published);
}

async function write(drive, path, { format, content }) {
  const names = path.split("/");
  for (let depth = 1; depth < names.length; depth++) {
    const folder = names.slice(0, depth).join("/");
    await drive.get(folder).catch(() => drive.save(folder, { type: "directory" }));
  }
  await drive.save(path.replaceAll("%", "%25"), { type: "file", format, content });
}

function decoded({ format, content }) {
  if (format !== "base64") return { text: content, json: JSON.stringify(content) }[format];
  return new TextDecoder().decode(Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0)));
}

function writingIn(file) {
  const text = decoded(file);
  try {
    if (file.path.endsWith(".ipynb")) return textOf(JSON.parse(text));
  } catch {} // A damaged notebook is compared as plain text.
  return text.includes("\ufffd") ? file.content : text; // Bytes that are not text.
}

function scoreIn(file) {
  try {
    const { score } = JSON.parse(decoded(file));
    return Number.isFinite(score) ? score : -1;
  } catch {
    return -1;
  }
}
