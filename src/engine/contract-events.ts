import * as z from "zod/mini"

export const ContractStatus = z.enum([
  "passed",
  /** Green, with no change made. */
  "unchanged",
  /** Only the user can go on: the worker says that it cannot, or a guarded file changed in place. */
  "blocked",
  "cannot-run",
  "stuck",
  "out-of-rounds",
  "out-of-tokens",
  "flaky",
  /** Green, but the reviewer gave no verdict. */
  "unreviewed",
  /** Only in stored runs: a forbidden change could not be put back. */
  "damaged",
  "conflict",
  "failed-after-merge",
  /** It passed in an earlier execution, and its checks fail now. */
  "regressed",
])
export type ContractStatus = z.infer<typeof ContractStatus>

/** A stored run keeps the fields that nothing reads any more. */
function record<Shape extends z.core.$ZodLooseShape>(shape: Shape) {
  return z.looseObject(shape) as unknown as z.ZodMiniObject<Shape>
}

const Check = record({
  command: z.string(),
  exitCode: z.number(),
  /** `flaky`: it both passed and failed on the same files. */
  result: z.enum(["passed", "failed", "flaky"]),
  /** Both ends of what it printed; of a pass, only the last lines. */
  output: z.string(),
  /** A reviewer brought the command. */
  isReviewers: z.optional(z.boolean()),
})
export type Check = z.infer<typeof Check>

/** Paths, here and below, start from the contract's `repo`. */
const FileStat = record({
  path: z.string(),
  added: z.number(),
  removed: z.number(),
  test: z.boolean(),
  /** The user's `read` rules keep it out of the diff. */
  withheld: z.optional(z.boolean()),
})
export type FileStat = z.infer<typeof FileStat>

const PutBack = record({
  path: z.string(),
  reason: z.string(),
  /** Where the version that was taken out is kept. There is none if the change was a deletion. */
  saved: z.optional(z.string()),
})
export type PutBack = z.infer<typeof PutBack>

/** A hint for the reviewer, about a path or a command. */
const Flag = record({ path: z.string(), reason: z.string() })
export type Flag = z.infer<typeof Flag>

/** Changes to files, as two trees of the run's snapshot store. */
const SavedChanges = record({ before: z.string(), after: z.string() })
export type SavedChanges = z.infer<typeof SavedChanges>

/** `failed-before`: a check failed at the baseline, or the new tests fail on the old code. */
const Evidence = z.enum(["failed-before", "none"])

function event<const Type extends string, Shape extends z.core.$ZodLooseShape>(type: Type, shape: Shape) {
  return record({ type: z.literal(type), ...shape })
}

/** 0 before the first round. Numbers go on across executions. */
const round = z.number()
/** `tokens` as limits count them; `cost` in US dollars. */
const spent = { tokens: z.number(), cost: z.number() }

/** `wholeDiff` is set if `diff` was cut: the id of all of it in the run's snapshot store. */
const described = { files: z.array(FileStat), diff: z.string(), wholeDiff: z.optional(z.string()) }

/** What a contract records. Texts and lists are cut to a bounded size; diffs never show files that git ignores. */
export const ContractEvent = z.discriminatedUnion("type", [
  /** Opens each execution. */
  event("started", {
    mission: z.string(),
    subject: z.optional(z.string()),
    repo: z.string(),
    /** The copy that it works in. With none, it works in place. */
    worktree: z.optional(z.string()),
    /** Whether the copy was made in this execution. */
    isNew: z.boolean(),
    /** The snapshot of a new copy. */
    files: z.optional(z.string()),
    /** Why it works in place, though it was not asked to. */
    whyInPlace: z.optional(z.string()),
    maxRounds: z.number(),
    tokenBudget: z.number(),
    hint: z.optional(z.string()),
    /** It had passed, and `hint` is the user's feedback on that result. */
    isReopened: z.optional(z.boolean()),
    /** It is one of several attempts at its mission. */
    isAttempt: z.optional(z.boolean()),
  }),
  /** `from` is a branch, or a commit if there was none. */
  event("branched", { branch: z.string(), from: z.string() }),
  event("checked", {
    stage: z.enum(["baseline", "round", "again", "merge"]),
    round,
    checks: z.array(Check),
    /** The files that the baseline made, as an id in the snapshot store. They are never work. */
    generated: z.optional(z.string()),
    /** The commands that fail at the baseline, and whose test is yet to be written. */
    unwritten: z.optional(z.array(z.string())),
    putBack: z.array(PutBack),
    flags: z.array(Flag),
    work: z.optional(SavedChanges),
  }),
  /** A model was asked whether two outputs show the same failure. */
  event("compared", { isSame: z.boolean(), ...spent }),
  /** What came of running green checks on the old tests, and on the old code. */
  event("verified", {
    round,
    evidence: Evidence,
    why: z.string(),
    putBack: z.array(PutBack),
    /** What the new tests printed on the old code. */
    output: z.optional(z.string()),
    flags: z.array(Flag),
    work: SavedChanges,
  }),
  event("planned", { tasks: z.array(z.string()), ...spent }),
  /** `files` is the snapshot that the round's changes are found by, even after a crash. */
  event("round.started", { round, model: z.optional(z.string()), files: z.string() }),
  event("round.finished", {
    round,
    /** The worker's last words, or why there are none. */
    summary: z.string(),
    worker: z.enum(["finished", "blocked", "failed", "interrupted"]),
    ...spent,
    /** What this round changed, and the guards let stand. */
    ...described,
    putBack: z.array(PutBack),
    /** Guarded files that changed in place, where nothing is put back. */
    damaged: z.array(z.string()),
    /** Ignored files and folders that changed. */
    ignored: z.optional(z.array(z.string())),
    /** The worker's command for its new tests alone. */
    newTests: z.optional(z.string()),
    /** Only in stored runs. */
    flags: z.optional(z.array(Flag)),
    /** Of all rounds so far. */
    work: SavedChanges,
  }),
  event("reviewed", {
    round,
    verdict: z.enum(["yes", "no", "unknown"]),
    reason: z.string(),
    ...spent,
    /** Why the reviewer had no shell. */
    onlyRead: z.optional(z.string()),
    /** What was to show its "no". */
    command: z.optional(z.string()),
    /** That command's run on the work, if the "no" binds by it. */
    failure: z.optional(Check),
    /** Whether it passes on the old code. */
    passedBefore: z.optional(z.boolean()),
    /** Why the "no" binds nothing. */
    unproved: z.optional(z.string()),
  }),
  /** A worker says that it cannot make these commands of a reviewer's pass. */
  event("contested", { commands: z.array(z.string()) }),
  /** What came of running attempts against one another. `id` is the attempt that was run, and `of` the one whose command it is. */
  event("crossed", {
    runs: z.array(
      record({
        id: z.string(),
        of: z.string(),
        kind: z.enum(["tests", "review"]),
        command: z.string(),
        passed: z.boolean(),
        output: z.optional(z.string()),
      }),
    ),
  }),
  /** This attempt is the one to merge, and from here on an ordinary contract. */
  event("chosen", {}),
  /** Another was chosen. This one does no more, and has no copy. */
  event("passed-over", { work: z.optional(SavedChanges) }),
  /** Written before the user's files are touched. */
  event("merging", { changes: SavedChanges }),
  event("unmerged", {}),
  /** After a conflict, this work is to be made again in a new copy, which has the user's later changes. */
  event("carried", { changes: SavedChanges }),
  /** It is there. A worker has to mend the files `conflicts`. */
  event("rebased", { conflicts: z.array(z.string()) }),
  /** The user had the work merged from its copy, with no check. */
  event("applied", { undo: z.optional(z.string()) }),
  /** A worker has been given what the user added with `also`. `number` counts the run's wishes, from 0. */
  event("wished", { text: z.string(), number: z.number() }),
  /** The user had the work taken out. `work` is what its copy held, if it had one. */
  event("undone", { work: z.optional(SavedChanges) }),
  event("committed", { commit: z.string() }),
  /** A hook of `git commit` has rewritten files that held nothing but the work. */
  event("reformatted", { changes: SavedChanges }),
  event("ended", {
    status: ContractStatus,
    message: z.string(),
    evidence: z.optional(Evidence),
    why: z.optional(z.string()),
    /** The work of all rounds, tests first. */
    ...described,
    /** A shell command. */
    undo: z.optional(z.string()),
    /** With a pass, the snapshot that was checked and reviewed. */
    reviewed: z.optional(z.string()),
    /** Set if the work is still there. */
    worktree: z.optional(z.string()),
  }),
])
export type ContractEvent = z.infer<typeof ContractEvent>

/** What the user has added with `also`, while it worked or afterwards. */
export function wishesIn(events: readonly ContractEvent[]): string[] {
  const wishOf = (event: ContractEvent) =>
    event.type === "wished" ? event.text : event.type === "started" && event.isReopened && event.hint
  return [...new Set(events.flatMap((event) => wishOf(event) || []))]
}

export type ContractEventOf<Type extends ContractEvent["type"]> = Extract<ContractEvent, { type: Type }>
