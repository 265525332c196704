// Starts Python in a kernel's worker, as soon as it is imported. JupyterLite takes it for Pyodide.
import { refreshDrive } from "./drive.js";
import { loadPyodide as load } from "./pyodide/pyodide.mjs";

const BLOCK = 512;
const say = (step) => postMessage({ cleanWindow: { step } });
const complain = (error) => postMessage({ cleanWindow: { error: lastLine(error) } });
const lastLine = (error) =>
  String(error.message || error.type || error)
    .trim()
    .split("\n")
    .at(-1);

async function download() {
  // "no-cache" asks whether there is a new build. It fetches the file again only if so.
  const response = await fetch(new URL("library.bin", import.meta.url), { cache: "no-cache" });
  if (!response.ok) throw new Error(`The site answered ${response.status} for Python's library.`);
  const tar = response.body.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(tar).arrayBuffer());
}

// A GNU tar archive of plain files. Python's own tarfile would need seconds for this.
function unpack(tar, FS) {
  const decoder = new TextDecoder();
  const text = (at, size) => decoder.decode(tar.subarray(at, at + size)).split("\0")[0];
  const folders = new Set();
  let longName;
  for (let header = 0; tar[header]; ) {
    const start = header + BLOCK;
    const size = parseInt(text(header + 124, 12), 8);
    if (text(header + 156, 1) === "L") {
      longName = text(start, size);
    } else {
      const path = `/${longName ?? text(header, 100)}`;
      const modified = parseInt(text(header + 136, 12), 8) * 1000;
      const folder = path.slice(0, path.lastIndexOf("/"));
      if (!folders.has(folder)) FS.mkdirTree(folder);
      folders.add(folder);
      FS.writeFile(path, tar.subarray(start, start + size), { canOwn: true });
      FS.utime(path, modified, modified); // Bytecode is used only if its source has this time.
      longName = undefined;
    }
    header = start + Math.ceil(size / BLOCK) * BLOCK;
  }
}

async function boot() {
  say("Downloading Python");
  const library = download();
  library.catch(complain); // Pyodide would go on waiting.
  const pyodide = await load({
    env: { PYTHONPATH: "/lib/python3.14" },
    async fsInit(FS) {
      unpack(await library, FS);
      say("Starting Python");
    },
  });
  pyodide.runPython("import gc; gc.disable(); import pyodide_kernel");
  say("Loading the Anthropic SDK");
  pyodide.pyimport("autograder.site.kernel").start((...page) => refreshDrive(pyodide.FS, ...page));
  pyodide.runPython("gc.enable()");
  return pyodide;
}

const booted = boot();
booted.then(() => say(), complain);
export const loadPyodide = () => booted;
