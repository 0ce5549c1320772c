import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { describe, expect, test } from "vitest"
import { manageWork } from "../../src/opencode/chat/work.ts"
import { reportText } from "../../src/report/text.ts"
import { POLL_MS, sendRequest } from "../../src/runs/requests.ts"
import { shell } from "../git/repo.ts"
import { everyOtherTest, slow } from "../matrix.ts"
import { edit, LINES, useWork } from "./work-harness.ts"

everyOtherTest()

const TWO = [{ mission: "First" }, { mission: "Second" }]
const TWO_MOVES = [`${edit(10, "one")}; echo new > n.txt`, "perl -pi -e 's/^one/two/' a.txt; echo more >> n.txt"]

describe("diff", () => {
  test("is a patch of every contract that git applies, with binary files and other encodings", async () => {
    const { repo, run, diff, undo } = useWork()
    repo.sh(edit(1, "mine"))
    await run(TWO, [
      `${TWO_MOVES[0]}; printf '\\0\\1' > '图 1.bin'; printf 'caf\\351\\r\\n' > l.txt`,
      `${TWO_MOVES[1]}`,
    ])
    const sums = repo.sh("cksum *")
    await undo()
    writeFileSync(join(repo.base, "patch"), (await diff()).patch)
    expect(repo.sh("git apply --whitespace=nowarn ../patch; cksum *")).toBe(sums)
    expect((await diff({ label: "2" })).patch.toString()).not.toContain("+new")
  })

  test.each([undefined, "none"])("shows what a worker has written so far (isolation: %s)", async (isolation) => {
    const { run, diff } = useWork()
    const seen: string[] = []
    const { result } = await run({ isolation }, [
      async (directory) => {
        seen.push(...(await diff()).notes)
        shell(directory, TWO_MOVES[0] as string)
        seen.push((await diff()).patch.toString())
      },
    ])
    expect(seen).toEqual([expect.stringContaining("no file yet"), expect.stringMatching(/\+one\n.*\+new\n/s)])
    expect(result.diffStat).toEqual(["a.txt +1 -1", "n.txt +1 -0"])
  })

  test("in a chat is bounded, and holds no file that the read rules withhold, under any name", async () => {
    const { repo, run } = useWork({ "keys.txt": "SECRET\n".repeat(9) })
    await run({}, ["mv keys.txt a.txt; seq 5000 > long.txt"])
    const host = async () => ({ mayShow: (file: string) => !file.endsWith("keys.txt") })
    const text = (await manageWork({ diff: "last" }, { directory: repo.root, host })) ?? ""
    expect(text).toMatch(/^Left out, as your read rules withhold it: keys.txt, a.txt\.\ndiff --git /)
    expect([text.includes("SECRET"), text.length < 5000]).toEqual([false, true])
    expect(text).toMatch(/\n\+\d+\n46\d\d more lines.*opencode-workflow diff 2/)
  })
})

describe("undo", () => {
  test("of work in place touches no contract until the user agrees, as their own saves may be in it", async () => {
    const { repo, run, undo, apply, added } = useWork()
    await run(
      [{ mission: "First", isolation: "none" }, { mission: "Second" }],
      ["echo mine > mine.txt", edit(10, "two")],
    )
    await expect(undo()).rejects.toThrow(/^Nothing was undone.*: mine\.txt\. .*--anyway/)
    expect([added(""), repo.read("mine.txt")]).toEqual(["two", "mine\n"])
    await undo(undefined, true)
    expect([added(""), repo.read("mine.txt")]).toEqual(["", undefined])
    await apply()
    expect([added(""), repo.read("mine.txt")]).toEqual(["two", "mine\n"])
  })

  test("takes contracts out in reverse, keeps later edits, never moves on to an older run, and apply takes it back", async () => {
    const { repo, run, undo, apply, added } = useWork()
    await run({}, [edit(1, "older")])
    const { state, runId } = await run(TWO, TWO_MOVES)
    await run({}, ["true"])
    expect(reportText(state)).toContain(`Undo: \`/workflow undo ${runId} 2\``)
    expect(reportText(state)).not.toContain("alias")
    repo.sh(edit(18, "mine"))
    expect(await undo()).toMatch(/^"Second": Taken out of a.txt, n.txt.*\n"First": Taken out of a.txt, n.txt/)
    expect(await undo()).toBe(`Run ${runId} has nothing left to undo.`)
    expect([added(""), repo.read("n.txt")]).toEqual(["older mine", undefined])
    await apply()
    expect([added(""), repo.read("n.txt")]).toEqual(["older two mine", "new\nmore\n"])
  })

  test("removes the copy of work that did not pass, and apply still has it, with edits by hand", async () => {
    const { repo, run, undo, apply, added } = useWork()
    const { result } = await run({ test_command: "test -e none" }, [edit(10, "half")])
    shell(result.worktree as string, edit(2, "by hand"))
    expect(await undo()).toContain("Its copy")
    expect([repo.sh("git worktree list | wc -l"), repo.read("a.txt")]).toEqual(["1", LINES])
    await apply()
    expect(added("")).toBe("by hand half")
  })
})

describe("also", () => {
  const WISH = "handle loops"

  test("in mid-round reaches that worker and the reviewer, with no other round", async () => {
    const { run, also, heard, undo } = useWork()
    const first = async () => {
      await expect(undo()).rejects.toThrow("already running")
      expect((await also(WISH)).said).toContain("next turn")
    }
    const { result } = await run({}, [first, edit(10, "loops")])
    expect([result.summary, heard.workers.map((text) => text.includes(WISH))]).toEqual([
      "Passed in round 1.",
      [false, true],
    ])
    expect(heard.reviews).toEqual([expect.stringMatching(/## Acceptance\n- .*handle loops/)])
  })

  test.each(["review", "merge"])("during the %s gets another round, beyond max_rounds", async (moment) => {
    const { repo, run, also, heard, added, undo } = useWork()
    let wished: Promise<unknown> | undefined
    const wish = () => (wished ??= also(WISH))
    if (moment === "review") heard.onReview = wish
    // In the user's tree, the check waits until the run has the wish.
    const waits = `case $PWD in */copies/*) ;; *) touch ../merging; until test -e ../wished; do sleep 0.05; done; esac`
    const timer = setInterval(async () => {
      if (repo.read("../merging") === undefined) return
      await wish()
      repo.write({ "../wished": "" })
    }, 20)
    const { status, result } = await run({ test_command: waits }, [edit(1, "one"), edit(10, "loops")])
    clearInterval(timer)
    expect([status, result.summary, added("")]).toEqual(["completed", "Passed in round 2.", "one loops"])
    expect(heard.workers[1]).toMatch(/round 2\.\n\n## Wanted now.*\n- handle loops\n.*not the whole suite/s)
    expect(heard.reviews.at(-1)).toContain(WISH)
    await undo()
    expect(repo.read("a.txt")).toBe(LINES)
  })

  slow("after a pass and a commit starts another round, which gets a commit of its own", async () => {
    const { repo, run, also, resume, moves, commit, added, heard } = useWork()
    await run({}, [edit(10, "one")])
    await commit()
    expect((await also(WISH)).said).toBeUndefined()
    moves.push("perl -pi -e 's/^one/loops/' a.txt")
    expect((await resume()).result.summary).toBe("Passed in round 2.")
    await commit()
    expect([repo.sh("git log --format=%s"), added("HEAD^ HEAD")]).toEqual([`${WISH}\nMend it\nstart`, "loops"])
    await resume()
    expect(heard.workers).toHaveLength(2)
  })

  test("is for the latest contract, even if that has changed nothing", async () => {
    const { run, also, resume, moves, added } = useWork()
    await run({}, [edit(1, "older")])
    const { runId } = await run({ mission: "Later" }, ["true"])
    expect((await also(WISH)).runId).toBe(runId)
    moves.push(edit(10, "loops"))
    expect([(await resume()).status, added("")]).toEqual(["completed", "older loops"])
  })

  slow("survives a stop, and goes only to the contract that it is for", async () => {
    const { run, also, resume, moves, heard, store } = useWork()
    const stopped = async () => {
      const { runId } = await also(WISH)
      sendRequest(store.folder(runId), { type: "stop" })
      await setTimeout(3 * POLL_MS)
    }
    expect((await run(TWO, [edit(1, "one"), stopped])).status).toBe("stopped")
    moves.push(edit(10, "loops"))
    expect((await resume()).status).toBe("completed")
    expect(heard.reviews.map((text) => text.includes(WISH))).toEqual([false, true])
    await expect(also("more")).rejects.toThrow('"also --to 1 …": 1 (First), 2 (Second)')
    await also("more", "1")
    moves.push(edit(5, "more"))
    await resume()
    expect(heard.workers.at(-1)).toMatch(/Wanted now.*\n- more\n\n## Mission\nFirst/)
  })
})
