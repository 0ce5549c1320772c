import type { Position } from "../script.ts"
import type { Diagnostic } from "./diagnostic.ts"

type Wording = [message: string, fix: string]

const meaning = (meant: string | undefined, otherwise: string) => (meant ? `Did you mean \`${meant}\`?` : otherwise)

/** Everything that can be wrong with a script, by code. */
export const CATALOGUE = {
  syntax: (
    problem: string,
    fix = "Look here and just before for a missing or extra bracket, comma or quote, or for TypeScript: workflows are plain JavaScript.",
  ) => [`Syntax error: ${problem}.`, fix],
  typescript: () => [
    "This file is TypeScript, but workflows are plain JavaScript.",
    "Remove the types, or move them into JSDoc comments, and save the script as .js.",
  ],
  empty: () => ["The script has no code.", "Save the file again, or start with: return await agent('Say hello')"],
  "too-large": (limit: string) => [
    `The script is too large: with its imports, the limit is ${limit}.`,
    "Keep data in files that steps read, or split the script with workflow().",
  ],
  "too-deep": (limit: number) => [
    `The code is nested too deeply: the limit is ${limit} levels.`,
    "Move inner parts into variables or functions.",
  ],
  "bad-meta": (field: string, problem: string) => [
    `\`${field}\` ${problem}.`,
    "meta is read without running the script, so write it out: " +
      "export const meta = { name: 'review', description: '…', phases: ['Find', 'Fix'] }",
  ],
  "bad-import": (specifier: string, problem: string, fix: string) => [`Cannot import "${specifier}": ${problem}.`, fix],
  "unknown-name": (name: string, meant?: string) => [
    `\`${name}\` is not defined.`,
    meaning(meant, "Declare it with const or let, import it, or pass it in through `args`."),
  ],
  "no-access": (name: string) => [
    `\`${name}\` is not available: a script has no direct access to files, the network, processes or the environment.`,
    "Run a command with sh(), as in (await sh('cat notes.txt')).stdout, give the job to an agent() step, " +
      "or pass the value in through `args`.",
  ],
  "missing-await": (call: string) => [
    `${call} gives a promise, which is used as if it were the result.`,
    "Put `await` before the call, as in const result = await agent(…), or (await agent(…)).field.",
  ],
  "not-awaited": (call: string) => [
    `Nothing waits for this ${call}, so the script goes on before it has finished.`,
    "Put `await` before it, or `void` if it is meant to run in the background.",
  ],
  "never-called": (name?: string) => [
    `Nothing calls ${name ? `\`${name}\`` : "this export"}, so it would never run: a workflow is the file's top level.`,
    `${name ? `Call it, as in \`return await ${name}()\`, or move` : "Move"} its code to the top level, ` +
      "where agent() and the rest are globals and `await` and `return` work.",
  ],
  "needs-function": (name: string) => [
    `This runs at once, before ${name}() can decide whether it should.`,
    "Wrap it in a function: () => agent(…)",
  ],
  "text-answer": (use: string) => [
    `\`${use}\` is used on text: without a schema, agent() gives the worker's answer as a string.`,
    "Give the step a `schema`, as in agent(prompt, { schema: { type: 'array', items: { type: 'string' } } })." +
      (/^(\.[^.]|Object)/.test(use)
        ? ""
        : " For the text's lines, use .split('\\n'), and for its characters .split('')."),
  ],
  "bad-schema": (problem: string) => [
    `The schema is not valid: ${problem}.`,
    "Write a JSON Schema, as in { type: 'object', properties: { name: { type: 'string' } }, required: ['name'] }.",
  ],
  "unknown-option": (name: string, meant: string | undefined, known: string[]) => [
    `agent() has no option \`${name}\`, so it is ignored.`,
    meaning(meant, `The options are: ${known.join(", ")}.`),
  ],
  "endless-loop": () => [
    "This loop is endless: nothing leaves it, so only a limit on time, memory or steps would end it.",
    "Add a `break` or a condition, or use loop(condition, body, { maxIterations }).",
  ],
  "bad-args": (name: string, problems: string[], usage: string) => [
    `The args of "${name}" are wrong: ${problems.join("; ")}.`,
    `Give args as JSON, such as ${usage}`,
  ],
  "no-value": (error: string) => [
    error,
    "A step that failed gives null, and an answer may lack a field that its schema does not require. " +
      "Check the value first, use `?.`, or drop failed entries with .filter(Boolean).",
  ],
  "not-a-function": (callee: string) => [
    `TypeError: \`${callee}\` is not a function.`,
    "Check its spelling, and what the value is. agent() gives text, unless it has a `schema`, and sh() has its text in `stdout`.",
  ],
  "not-a-list": (error: string) => [
    error,
    "Check that the value is a list. A step needs `await` before it, and a `schema` to give anything but text.",
  ],
  "not-json": (error: string) => [
    error,
    "To get data from a step, give agent() a `schema` in place of parsing its text.",
  ],
  thrown: (error: string) => [error, "Remove the cause, or handle the error with try and catch."],
} satisfies Record<string, (...details: never[]) => Wording>

export type Code = keyof typeof CATALOGUE

/** An error from the catalogue. */
export function diagnose<C extends Code>(
  code: C,
  position: Position | undefined,
  ...details: Parameters<(typeof CATALOGUE)[C]>
): Diagnostic {
  const [message, fix]: Wording = Reflect.apply(CATALOGUE[code], undefined, details)
  return { severity: "error", code, message, fix, position }
}

export function warning(diagnostic: Diagnostic): Diagnostic {
  return { ...diagnostic, severity: "warning" }
}
