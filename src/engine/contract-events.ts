import * as z from "zod/mini"

export const ContractStatus = z.enum([
  "passed",
  /** Green, with no change made. */
  "unchanged",
  /** Only the user can go on: the worker says that it cannot, or the pass needs tests that others changed. */
  "blocked",
  "cannot-run",
  "stuck",
  "out-of-rounds",
  "out-of-tokens",
  "flaky",
  /** Green, but the reviewer gave no verdict. */
  "unreviewed",
  /** A forbidden change could not be put back. */
  "damaged",
  "conflict",
  "failed-after-merge",
  /** It passed in an earlier execution, and its checks fail now. */
  "regressed",
])
export type ContractStatus = z.infer<typeof ContractStatus>

const Check = z.object({
  command: z.string(),
  exitCode: z.number(),
  /** `flaky`: it both passed and failed on the same files. */
  result: z.enum(["passed", "failed", "flaky"]),
  /** What matters of a failure's output. */
  output: z.string(),
  /** Equal for failures that differ only in times and temporary paths. */
  signature: z.string(),
  /** How many tests ran, if the output says. */
  tests: z.optional(z.number()),
})
export type Check = z.infer<typeof Check>

/** Paths, here and below, start from the contract's `repo`. */
const FileStat = z.object({ path: z.string(), added: z.number(), removed: z.number(), test: z.boolean() })
export type FileStat = z.infer<typeof FileStat>

const PutBack = z.object({
  path: z.string(),
  kind: z.enum(["blocked", "not-allowed", "weakened-test", "test-config", "user-work", "dependency", "git", "output"]),
  reason: z.string(),
  /** It changed during a shell call of the worker's, when the user could have changed it too. */
  mayBeYours: z.optional(z.boolean()),
  /** Where the version that was taken out is kept. There is none if the change was a deletion. */
  saved: z.optional(z.string()),
})
export type PutBack = z.infer<typeof PutBack>

/** A hint for the reviewer. */
const Flag = z.object({
  /** Or a command, or a name in git. */
  path: z.string(),
  kind: z.enum([
    "test-edit",
    "reformat",
    "dependency",
    "ignored-file",
    "user-work",
    "fewer-tests",
    "unattributed",
    "skip",
    "suppression",
    "depends-on-tests",
    "background",
    "hand-made",
  ]),
  reason: z.string(),
})
export type Flag = z.infer<typeof Flag>

/** Changes to files, as two trees of the run's snapshot store. */
const SavedChanges = z.object({ before: z.string(), after: z.string() })
export type SavedChanges = z.infer<typeof SavedChanges>

/** `failed-before`: a check failed at the baseline, or the new tests fail on the old code. */
const Evidence = z.enum(["failed-before", "none"])

function event<const Type extends string, Shape extends z.core.$ZodLooseShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), ...shape })
}

/** 0 before the first round. Numbers go on across executions. */
const round = z.number()
/** `tokens` as limits count them; `cost` in US dollars. */
const spent = { tokens: z.number(), cost: z.number() }

/** What a contract records. Texts and lists are cut to a bounded size; diffs never show files that git ignores. */
export const ContractEvent = z.discriminatedUnion("type", [
  /** Opens each execution. */
  event("started", {
    mission: z.string(),
    repo: z.string(),
    worktree: z.optional(z.string()),
    /** Whether the worktree was made in this execution. */
    isNew: z.boolean(),
    maxRounds: z.number(),
    tokenBudget: z.number(),
    hint: z.optional(z.string()),
    /** It had passed, and `hint` is the user's feedback on that result. */
    isReopened: z.optional(z.boolean()),
  }),
  /** `from` is a branch, or a commit if there was none. */
  event("branched", { branch: z.string(), from: z.string() }),
  event("checked", {
    stage: z.enum(["baseline", "round", "again", "merge"]),
    round,
    checks: z.array(Check),
    /** The files that the checks have written so far, as an id in the snapshot store. */
    generated: z.optional(z.string()),
    /** Of what the worker's code wrote while the checks ran it. */
    putBack: z.array(PutBack),
    flags: z.array(Flag),
    /** Of the paths that the round put back or flagged, those that the checks write every time. */
    excused: z.optional(z.array(z.string())),
    work: z.optional(SavedChanges),
    /** What has changed while the checks ran, since a baseline that failed. */
    written: z.optional(SavedChanges),
  }),
  /** What came of running green checks on the old tests, and on the old code. */
  event("verified", {
    round,
    evidence: Evidence,
    why: z.string(),
    putBack: z.array(PutBack),
    /** Edits that were put back and then made again, as the checks passed without them. */
    excused: z.optional(z.array(z.string())),
    flags: z.array(Flag),
    work: SavedChanges,
    built: z.optional(SavedChanges),
  }),
  event("planned", { tasks: z.array(z.string()), ...spent }),
  /** `files` and `git` are ids in the snapshot store: what the guards compare with, even after a crash. */
  event("round.started", { round, model: z.optional(z.string()), files: z.string(), git: z.string() }),
  event("round.finished", {
    round,
    /** The worker's last words, or why there are none. */
    summary: z.string(),
    worker: z.enum(["finished", "blocked", "failed", "interrupted"]),
    ...spent,
    /** What this round changed, and the guards let stand. */
    files: z.array(FileStat),
    diff: z.string(),
    putBack: z.array(PutBack),
    /** Of `files`, those that changed during a shell call which does not show that it writes them. */
    mayBeYours: z.optional(z.array(z.string())),
    /** Forbidden changes that could not be put back. */
    damaged: z.array(z.string()),
    flags: z.array(Flag),
    /** Of all rounds so far. */
    work: SavedChanges,
    /** The ignored output that the workers of all rounds wrote, and the builds with which this one did. */
    built: z.optional(SavedChanges),
    builds: z.optional(z.array(z.string())),
    /** Tools that cannot be run twice made that output, from the code as it is. Left out if the round changed neither. */
    isFresh: z.optional(z.boolean()),
  }),
  event("reviewed", { round, verdict: z.enum(["yes", "no", "unknown"]), reason: z.string(), ...spent }),
  /** Written before the user's files are touched. */
  event("merging", { changes: SavedChanges }),
  event("unmerged", {}),
  event("ended", {
    status: ContractStatus,
    message: z.string(),
    evidence: z.optional(Evidence),
    why: z.optional(z.string()),
    /** The work of all rounds, tests first. */
    files: z.array(FileStat),
    diff: z.string(),
    /** A shell command. */
    undo: z.optional(z.string()),
    /** Set if the work is still there. */
    worktree: z.optional(z.string()),
  }),
])
export type ContractEvent = z.infer<typeof ContractEvent>

export type ContractEventOf<Type extends ContractEvent["type"]> = Extract<ContractEvent, { type: Type }>
