// node compile.mjs PYODIDE LIBRARY PATH: mounts LIBRARY at PATH in the browser's own Python, and
// writes the bytecode of all that the course imports. That halves the time that a kernel needs.
import { pathToFileURL } from "node:url";

const [folder, library, path] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(`${folder}/pyodide.mjs`));
const pyodide = await loadPyodide({
  env: { PYTHONPATH: path, PYTHONNODEBUGRANGES: "1" },
  async fsInit(FS) {
    FS.mkdirTree(path);
    FS.mount(FS.filesystems.NODEFS, { root: library }, path);
  },
});
try {
  pyodide.runPython(`
import compileall, gc, importlib, pkgutil, sys
gc.disable()
sys.dont_write_bytecode = False

import piplite, pyodide_kernel, autograder.site.kernel, cleanwindow
from autograder.judging.exercise import exercise_ids, exercise_named
for exercise_id in exercise_ids():
    exercise_named(exercise_id)
for module in pkgutil.walk_packages(cleanwindow.__path__, "cleanwindow."):
    if not module.name.endswith((".__main__", ".plugin")):
        importlib.import_module(module.name)

# A request, a view and a traceback each import more.
client = cleanwindow.connect()
tools = cleanwindow.Toolbox(cleanwindow.views.__path__[0])
cleanwindow.run_loop(client, [{"role": "user", "content": "Where is View?"}], tools)
pyodide_kernel.ipython_shell.run_cell("1 / 0")

for module in list(sys.modules.values()):
    if str(getattr(module, "__file__", "")).endswith(".py"):
        compileall.compile_file(module.__file__, quiet=2)
`);
} catch {
  // IPython has taken over the hook that would have put this in the error's message.
  console.error(
    pyodide.runPython("import traceback; ''.join(traceback.format_exception(sys.last_exc))"),
  );
  process.exit(1);
}
