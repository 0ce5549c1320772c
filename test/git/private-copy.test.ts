import { statSync } from "node:fs"
import { join } from "node:path"
import { setImmediate, setTimeout } from "node:timers/promises"
import fc from "fast-check"
import { afterEach, expect, test, vi } from "vitest"
import { namesIn } from "../../src/git/files.ts"
import { environmentIn, whyChecksMiss } from "../../src/git/worktree/environment.ts"
import { PrivateCopy } from "../../src/git/worktree/private-copy.ts"
import { runShell } from "../../src/runs/shell.ts"
import { EDITS, PICTURE, scriptFor } from "./edits.ts"
import { type Repo, shell, writeFiles } from "./repo.ts"
import { useRepo } from "./use.ts"

const never = new AbortController().signal
afterEach(() => vi.unstubAllEnvs())

/** The copy's path has a space, which a `#!` line cannot hold. */
async function copyOf(repo: Repo, source = repo.root, name = "a copy") {
  const copy = new PrivateCopy(source, join(repo.runFolder, name))
  await copy.sync(never)
  return copy
}

async function run(cwd: string, command: string): Promise<string> {
  const { stdout, stderr } = await runShell(command, { cwd, env: environmentIn(cwd) }, never)
  return (stdout + stderr).trim().replaceAll(cwd, "COPY")
}

function activate(venv: string) {
  vi.stubEnv("VIRTUAL_ENV", venv)
  vi.stubEnv("PATH", `${venv}/bin:${process.env.PATH}`)
}

/** What installers put in `site-packages` for an editable install of the package at `src/shop`. */
const INSTALLS = {
  "a .pth file": (root: string) => ({ "shop.pth": `${root}/src\n` }),
  "a finder": (root: string) => ({
    "__editable__.shop.pth": "import __editable___shop_finder\n",
    "__editable___shop_finder.py": `import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, '${root}/src/shop/__init__.py')
sys.meta_path.append(Finder)`,
  }),
}

function pythonProject(place: string, install: keyof typeof INSTALLS, through = "my project") {
  const repo = useRepo({ ".gitignore": ".venv\n.direnv\n", "src/shop/__init__.py": "", "src/shop/old.py": "" })
  const venv = join(repo.root, place)
  repo.sh(`ln -s "$PWD" ../alias; python3 -m venv --without-pip "${venv}"`)
  writeFiles(shell(venv, 'echo "$PWD"/lib/*/site-packages'), INSTALLS[install](join(repo.base, through)))
  const python = join(repo.base, "alias", place, "bin/python")
  writeFiles(venv, { "bin/shop": `#!${python}\nimport shop; print(shop.__file__)` })
  shell(venv, "chmod +x bin/shop")
  return { repo, venv }
}

test.each([
  [".venv", "a .pth file", "my project"],
  [".venv", "a finder", "alias"],
  ["env", "a .pth file", "alias"],
  ["../outside", "a .pth file", "my project"],
  ["../outside", "a finder", "alias"],
] as const)(
  "with %s active and %s that names %j, a copy and its own copy each run their code",
  async (place, install, through) => {
    const { repo, venv } = pythonProject(place, install, through)
    activate(venv)
    const copy = await copyOf(repo)
    for (const { root } of [copy, await copyOf(repo, copy.root, "second")]) {
      const printed = await run(
        root,
        'shop; PYTHONPATH=lib shop; touch "$VIRTUAL_ENV/installed"; ls -d "$VIRTUAL_ENV"/pyvenv.cfg',
      )
      expect(printed.split("\n")).toEqual([
        ...Array(2).fill("COPY/src/shop/__init__.py"),
        expect.stringMatching(/^COPY/),
      ])
      expect(await whyChecksMiss(root, ["PYTHONPATH=lib shop"])).toBeUndefined()
    }
    expect(shell(venv, "ls")).not.toContain("installed")
  },
)

test.each(["a .pth file", "a finder"] as const)(
  "a Python that is not copied, with %s, imports from the copy",
  async (install) => {
    const { repo, venv } = pythonProject("../outside", install)
    const { root } = await copyOf(repo)
    writeFiles(repo.base, { "hooks/sitecustomize.py": "print('theirs ran')" })
    vi.stubEnv("PYTHONPATH", join(repo.base, "hooks"))
    shell(root, "mv src/shop/old.py src/shop/new.py")
    const python = `${venv}/bin/python`
    expect(await run(root, `${python} -c "import shop.new; print(shop.new.__file__)"`)).toBe(
      "theirs ran\nCOPY/src/shop/new.py",
    )
    expect(await run(root, `${python} -c "import shop.old"`)).toContain("No module named 'shop.old'")
    expect(
      await whyChecksMiss(root, [`${python} -m unittest`, `PYTHONPATH=x:$PYTHONPATH ${python} t.py`]),
    ).toBeUndefined()
    for (const command of [`PYTHONPATH=x ${python} t.py`, `${python} -I t.py`]) {
      expect(await whyChecksMiss(root, ["true", command])).toMatch(/drops PYTHONPATH.*installed as editable/)
    }
  },
)

test("the environment that poetry keeps for the project is copied, and poetry is pointed to it", async () => {
  const { repo, venv } = pythonProject("../outside", "a .pth file")
  repo.write({ "src/poetry.lock": "" })
  writeFiles(repo.base, { "bin/poetry": `#!/bin/sh\n[ "$*" = "env info --path" ] && echo ${venv}` })
  shell(repo.base, "chmod +x bin/poetry")
  vi.stubEnv("PATH", `${repo.base}/bin:${process.env.PATH}`)
  vi.stubEnv("VIRTUAL_ENV", undefined)
  const { root } = await copyOf(repo)
  expect(await run(root, 'PYTHONPATH= "$VIRTUAL_ENV/bin/shop"')).toBe("COPY/src/shop/__init__.py")
})

test("a command that names the user's own folder is refused in a copy, and only there", async () => {
  const repo = useRepo({ "a.txt": "" })
  const { root } = await copyOf(repo)
  vi.stubEnv("HOME", repo.base)
  for (const command of [
    `cd "${repo.root}" && make`,
    "make -C ~/my\\ project",
    `node --import='${repo.root}/a.js'`,
    `echo "$(cat ~/'my project'/a.txt)"`,
    `sh <<END\ncd "${repo.root}"\nEND`,
  ]) {
    expect(await whyChecksMiss(root, [command])).toContain(`names ${repo.root}`)
    expect(await whyChecksMiss(repo.root, [command])).toBeUndefined()
  }
  expect(await whyChecksMiss(root, [`cat "${repo.root}-2/a"`, "cat a.txt"])).toBeUndefined()
  expect(environmentIn(repo.root)).toEqual({})
})

test("workspace links, linked programs and a linked node_modules all lead to the copy's packages", async () => {
  const cli = "#!/usr/bin/env node\nconsole.log(__filename)"
  const repo = useRepo({ ".gitignore": "node_modules\n", "lib/index.js": cli, "web/a.js": "" })
  repo.sh(`chmod +x lib/index.js; mkdir -p node_modules/.bin ../bin ../cache/node_modules
    ln -s ../lib node_modules/near; ln -s "$PWD/lib" node_modules/far; ln -s ../near/index.js node_modules/.bin/local
    ln -s "$PWD/lib/index.js" ../bin/linked
    ln -s "$PWD/lib" ../cache/node_modules/cached; ln -s ../../cache/node_modules web/node_modules`)
  vi.stubEnv("PATH", `${repo.root}/node_modules/.bin:${repo.base}/bin:${process.env.PATH}`)
  const { root } = await copyOf(repo)
  const printed = await run(
    root,
    `env local; linked; cd web; for n in near far cached; do node -e "require('$n')"; done`,
  )
  expect(printed.split("\n")).toEqual(Array(5).fill("COPY/lib/index.js"))
})

test("ignored settings name the copy, data of over 2 GB stays out, and old output never looks new", async () => {
  const repo = useRepo({ ".gitignore": ".env\ndata\nbuild\n" })
  const names = `DB=sqlite:///${repo.root}/dev.db\nDATA=${repo.root}/data/all\nOTHER=${repo.root}.bak`
  repo.write({ "build/Makefile": `SRC = ${repo.root.replace(" ", "\\ ")}/main.c` })
  repo.write({ ".env": names, "notes.md": names, "main.c": "", "build/main.o": "" })
  repo.sh("mkdir data; truncate -s 3G data/all")
  vi.stubEnv("SETTINGS", `${repo.root}/.env`)
  const { root } = await copyOf(repo)
  expect(await run(root, 'cat "$SETTINGS"')).toBe(names.replaceAll(`${repo.root}/`, "COPY/"))
  expect(await run(root, "cat build/Makefile")).toBe(`SRC = ${root.replace(" ", "\\ ")}/main.c`)
  expect(await run(root, "cat notes.md; test ! -e data")).toBe(names)
  expect(statSync(join(root, "build/main.o")).mtimeMs).toBeLessThan(statSync(join(root, "main.c")).mtimeMs)
})

test("a second sync undoes all that was done in the copy, follows the source, and copies nothing else", async () => {
  const repo = useRepo({ "same.txt": "1", "edited.txt": "1", "theirs.txt": "1", "gone.txt": "1", "dir/a": "1" })
  await setTimeout(50)
  const copy = await copyOf(repo)
  const changedAt = () => statSync(join(copy.root, "same.txt")).ctimeMs
  const before = changedAt()
  shell(copy.root, `echo 2 > theirs.txt; mkdir -p new/deep; touch new/deep/x; rm -r dir; ln -s "${repo.root}/dir" dir`)
  shell(copy.root, "git checkout -qb stray")
  repo.sh(
    "cp -p edited.txt ../times; printf 2 > edited.txt; touch -r ../times edited.txt; git rm -q gone.txt; git commit -qm two",
  )
  await copyOf(repo)
  const picture = "git status --porcelain --branch; git log --format=%s; ls -RF; cat *.txt"
  expect([shell(copy.root, picture), changedAt()]).toEqual([repo.sh(picture), before])
})

test("whatever is done to the source and to the copy, a sync makes them equal", async () => {
  const repo = useRepo({ ".gitignore": ".env\nd e\n" })
  const { root } = await copyOf(repo)
  const isEqual = fc.asyncProperty(EDITS, EDITS, async (inSource, inCopy) => {
    repo.sh(scriptFor(inSource))
    shell(root, scriptFor(inCopy))
    await copyOf(repo)
    expect(shell(root, `${PICTURE}; ls -RA -I .git`)).toBe(repo.sh(`${PICTURE}; ls -RA -I .git`))
  })
  await fc.assert(isEqual, { seed: 21, numRuns: 25 })
})

test("a stop ends the copying within a few files", async () => {
  const repo = useRepo({ ".gitignore": "node_modules\n" })
  repo.sh("mkdir node_modules; cd node_modules; seq 2000 | xargs touch")
  const copy = new PrivateCopy(repo.root, join(repo.runFolder, "copy"))
  const copied = () => namesIn(join(copy.root, "node_modules")).length
  const stop = new AbortController()
  const done = copy.sync(stop.signal)
  while (copied() === 0) await setImmediate()
  stop.abort(new Error("stopped"))
  const before = copied()
  await expect(done).rejects.toThrow("stopped")
  expect(copied()).toBeLessThanOrEqual(Math.min(before + 100, 1999))
})
