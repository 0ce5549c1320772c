import { closest } from "../../util/text.ts"
import { diagnose } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import type { FailedImport } from "../parse/imports.ts"
import type { Reader } from "../parse/reader.ts"
import { nameOf } from "../parse/scope.ts"
import { checkAnswers } from "./answers.ts"
import { checkAwaits } from "./awaits.ts"
import { checkLoops } from "./loops.ts"
import { checkNames } from "./names.ts"
import { checkOptions } from "./options.ts"
import { Reach } from "./reach.ts"
import { checkUnused } from "./unused.ts"

/** Only what is sure to go wrong on an ordinary run is an error. Anything less certain is a warning. */
export function checkScript(reader: Reader, failed: FailedImport[]): Diagnostic[] {
  const reach = new Reach(reader)
  return [
    ...failed.map(({ node, diagnostic }) =>
      node.type === "ImportExpression" ? reach.grade(node, diagnostic) : diagnostic,
    ),
    ...[checkImportedNames, checkUnused, checkNames, checkAwaits, checkAnswers, checkOptions, checkLoops].flatMap(
      (check) => [...check(reader, reach)],
    ),
  ]
}

function* checkImportedNames(reader: Reader): Iterable<Diagnostic> {
  for (const node of reader.all("ImportDeclaration")) {
    const module = reader.moduleOf(node)
    if (!module) continue
    const exported = reader.exportsOf(module)
    for (const specifier of node.specifiers) {
      const name = specifier.type === "ImportSpecifier" ? nameOf(specifier.imported) : "default"
      if (specifier.type === "ImportNamespaceSpecifier" || exported.has(name)) continue
      const meant = closest(name, exported.keys())
      const fix = meant ? `Did you mean \`${meant}\`?` : `It exports: ${[...exported.keys()].join(", ") || "nothing"}.`
      yield diagnose(
        "bad-import",
        reader.positionOf(specifier),
        nameOf(node.source),
        `it does not export \`${name}\``,
        fix,
      )
    }
  }
}
