import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { expect, test } from "vitest"
import { CHECKOUT } from "../bed/index.ts"

test("npm run demo explains the sample project, and says that the model is scripted", async () => {
  const { stdout } = await promisify(execFile)("npm", ["run", "demo"], { cwd: CHECKOUT })
  expect(stdout).toContain("The model is scripted")
  expect(stdout).toContain("Workflow understand-project: completed")
  expect(stdout).toContain("packages/catalog/index.js exports books and findBook")
  expect(stdout).toMatch(/^ {2}study: web/m)
})
