// Ends the host and its tools when stdin closes: because the CLI is done, or because it was killed.
import { killTree } from "../src/util/kill-tree.js"

process.stdin.on("close", () => killTree(Number(process.argv[2]))).resume()
