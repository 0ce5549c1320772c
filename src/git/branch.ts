import { UserError } from "../util/errors.ts"
import { git, ifRefused } from "./git.ts"
import { commitOf, currentBranch, type Status } from "./repository.ts"

/** Whether the branch still exists, and HEAD is not on it. */
export async function hasLeft(root: string, name: string): Promise<boolean> {
  const ref = `refs/heads/${name}`
  return (await currentBranch(root)) !== ref && (await commitOf(root, ref)) !== undefined
}

/** Whether HEAD has left the branch that it was on, other than for a new one that goes on from there. */
export async function hasMovedOn(root: string, { branch }: Status): Promise<boolean> {
  if (!branch || !(await hasLeft(root, branch))) return false
  const isAhead =
    (await git(["rev-list", "--count", `refs/heads/${branch}`, "^HEAD", "--"], { cwd: root }).catch(ifRefused)) === "0"
  return !isAhead || !(await currentBranch(root))
}

/** Moves HEAD to a new branch, with no file or index touched. Gives where it was, or nothing if it was there. */
export async function startBranch(root: string, name: string): Promise<string | undefined> {
  const ref = `refs/heads/${name}`
  if (name.startsWith("-") || (await git(["check-ref-format", ref], { cwd: root }).catch(ifRefused)) === undefined) {
    throw new UserError(`"${name}" is not a valid branch name. Change "branch" in the contract.`)
  }
  const [branch, commit, tip] = await Promise.all([currentBranch(root), commitOf(root, "HEAD"), commitOf(root, ref)])
  if (branch === ref) return undefined
  if (tip && tip !== commit) {
    throw new UserError(`The branch ${name} exists, at another commit. Switch to it first, or choose another name.`)
  }
  if (commit) await git(["update-ref", "-m", "contract: work branch", ref, commit], { cwd: root })
  await git(["symbolic-ref", "-m", "contract: work branch", "HEAD", ref], { cwd: root })
  return branch?.replace("refs/heads/", "") ?? commit
}
