export const BROKEN = "exports.add = (a, b) => a - b\n"
export const FIXED = "exports.add = (a, b) => a + b\n"
export const TESTS = `const test = require("node:test")
const assert = require("node:assert")
const { add } = require("../src/add.js")
test("adds", () => {
  assert.equal(add(0, 0), 0)
  assert.equal(add(2, 3), 5)
})
`
export const GUTTED = TESTS.replace("  assert.equal(add(2, 3), 5)\n", "")
export const NODE_TEST = "node --test"
export const NODE = { ".gitignore": ".env\nnode_modules/\n", "src/add.js": BROKEN, "test/add.test.js": TESTS }

export const PYTHON_BROKEN = "def add(a, b):\n    return a - b\n"
export const PYTHON_FIXED = "def add(a, b):\n    return a + b\n"
export const PYTHON_TESTS = `import unittest
from calc import add

class Add(unittest.TestCase):
    def test_adds(self):
        self.assertEqual(add(2, 3), 5)
`
export const PYTHON_TEST = "python3 -m unittest"
export const PYTHON = { "calc.py": PYTHON_BROKEN, "test_calc.py": PYTHON_TESTS }
